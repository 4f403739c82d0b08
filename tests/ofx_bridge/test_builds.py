"""Other builds of the C++: under sanitizers, and for Windows."""

import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from nitlift.install.places import Bundle
from nitlift.ofx_bridge.host.quirks import PLAIN
from tests.ofx_bridge.support import (
    KILLED,
    RAISES,
    ROOT,
    SLOW,
    STUDIO,
    UP,
    children,
    clip_with_a_cut,
    host_with,
    interleaved,
    position,
)

PLUGIN = sorted((ROOT / "ofx_bridge" / "plugin").glob("*.cpp"))
HOST = [*(ROOT / "ofx_bridge" / "host").glob("*.cpp"), ROOT / "ofx_bridge" / "plugin" / "record.cpp"]
MINGW = shutil.which("x86_64-w64-mingw32-g++-posix") or shutil.which("x86_64-w64-mingw32-g++")
SANITIZERS = os.environ.get("NITLIFT_SANITIZERS", "address,undefined")  # or thread
FRAMES = interleaved(*clip_with_a_cut((3, 3), 9, 17))


def build(compiler, sources, output, *flags):
    """As one unit, which is quicker; windows.h stays apart."""
    apart = [source for source in sources if "windows" in source.name]
    unit = "".join(f'#include "{source}"\n' for source in sources if source not in apart)
    warnings = ["-Wall", "-Wextra", "-Werror", "-Wno-subobject-linkage"]
    command = [compiler, "-std=c++17", *warnings, "-pthread", *flags, *apart, "-x", "c++", "-", "-o", output]
    subprocess.run(command, input=unit, text=True, check=True)
    return output


def held_by(pid):
    """Descriptors, mappings of shared memory, and kilobytes of private memory."""
    folder = Path(f"/proc/{pid}")
    kilobytes = int(re.search(r"RssAnon:\s*(\d+)", (folder / "status").read_text())[1])
    return len(list((folder / "fd").iterdir())), (folder / "maps").read_text().count("memfd:nitlift"), kilobytes


def cycle(host, times, node, **values):
    for _ in range(times):
        instance = host.create(node, **values)
        host.connect(instance, FRAMES[:2])
        assert host.render(instance).ok, host.messages
        host.destroy(instance)


def test_a_thousand_cycles_leak_no_memory_handles_or_processes(host):
    formula = {"model": position(UP, "model", "bt2408")}
    cycle(host, 30, UP, **formula)
    processes = [host.process.pid, *children(host.process.pid)]
    before = list(map(held_by, processes))
    cycle(host, 150, UP, **formula)
    cycle(host, 850, STUDIO)  # which is quicker, having no timeline
    assert [host.process.pid, *children(host.process.pid)] == processes and len(processes) == 2
    for earlier, later, slack_kb in zip(before, map(held_by, processes), (64, 2048), strict=True):
        assert later[:2] == earlier[:2]
        assert later[2] - earlier[2] <= slack_kb  # a timeline that stayed would be 20 kB a cycle


def test_the_cpp_is_clean_under_sanitizers(bundle, tmp_path, capfd):
    flags = [f"-fsanitize={SANITIZERS}", "-fno-sanitize-recover=all"]
    checked = Bundle(tmp_path)
    shutil.copytree(bundle.root, checked.root)
    build("g++", PLUGIN, checked.binary, "-shared", "-fPIC", "-fvisibility=hidden", *flags)
    if "NITLIFT_SANITIZERS" in os.environ:
        how = {"program": build("g++", HOST, tmp_path / "host", *flags)}
    else:  # which spares compiling the host, and still guards the memory of its pictures
        runtime = subprocess.check_output(["g++", "-print-file-name=libasan.so"], text=True).strip()
        how = {"LD_PRELOAD": runtime}

    with host_with(checked, replace(PLAIN, negative_rows=True, reloads=True), **how) as host:
        cycle(host, int(os.environ.get("NITLIFT_CYCLES", 20)), STUDIO)
        for dtype in ("uint8", "uint16", "float16", "float32"):
            for components in (3, 4):
                instance, faulty = host.create(UP), host.create(STUDIO, trouble=RAISES)
                frames = np.ascontiguousarray(FRAMES[..., :components].astype(dtype))
                host.connect(instance, frames, origin=(-3, 5), premultiplied=True)
                host.connect(instance, frames[:, :4, :, :1].copy(), "Matte", origin=(2, 2))
                host.render(instance, 2, abort_after_fetches=2, draft=True)
                jobs = [(instance, time) for time in range(6)]
                assert all(result.ok for result in host.render_all(jobs, threads=4, window=(-9, 6, 7, 99), draft=True))
                host.connect(faulty, frames)
                assert not host.render(faulty).ok
        slow, killed = host.create(STUDIO, trouble=SLOW), host.create(STUDIO, trouble=KILLED)
        for instance in (slow, killed):
            host.connect(instance, FRAMES)
        host.render(slow, abort_after_seconds=0.05)
        assert not host.render(killed).ok
        assert host.close() == 0
    assert "Sanitizer" not in capfd.readouterr().err


@pytest.mark.skipif(not MINGW, reason="there is no MinGW compiler on the PATH")
def test_the_plugin_cross_compiles_for_windows(tmp_path):
    binary = build(MINGW, PLUGIN, tmp_path / "nitlift.ofx", "-shared", "-static")
    headers = subprocess.run(["x86_64-w64-mingw32-objdump", "-p", binary], capture_output=True, text=True).stdout
    assert "pei-x86-64" in headers
    assert re.findall(r"\[ *\d+\] (Ofx\w+)", headers) == ["OfxGetNumberOfPlugins", "OfxGetPlugin"]
    assert set(re.findall(r"DLL Name: (\S+)", headers.replace("KERNEL32", "kernel32").replace("USER32", "user32"))) <= {
        "kernel32.dll",
        "msvcrt.dll",
        "user32.dll",
    }


def test_the_plugin_brings_its_own_cpp_runtime_and_shows_none_of_it(bundle):
    dynamic = subprocess.run(["objdump", "-pT", bundle.binary], capture_output=True, text=True, check=True).stdout
    assert not [name for name in re.findall(r"NEEDED +(\S+)", dynamic) if "stdc++" in name or "python" in name]
    assert sorted(re.findall(r" g +DF \.text.* (\S+)$", dynamic, re.MULTILINE)) == [
        "OfxGetNumberOfPlugins",
        "OfxGetPlugin",
    ]
    assert not re.search(r" socket(pair)?$", dynamic, re.MULTILINE)
