import pytest

from nitlift.ofx_bridge.host.session import Host
from tests.ofx_bridge.support import install_with_studio_node


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        return install_with_studio_node(tmp_path_factory.mktemp("ofx"), patch)


@pytest.fixture(scope="session")
def running_host(bundle):
    with Host(bundle.binary) as host:
        yield host


@pytest.fixture
def host(running_host):
    """Shared, because a worker takes seconds to start."""
    running_host.messages.clear()
    return running_host
