"""The OpenFX bundle: the plug-in, its manifest, and copies of the bundled checkpoints."""

import os
import platform
import plistlib
import sys
from importlib.metadata import version
from pathlib import Path

from nitlift.errors import InputError
from nitlift.install.payload import Payload
from nitlift.install.places import Place
from nitlift.models.catalogue import BUNDLED, checkpoint_path
from nitlift.nodes import all_nodes
from nitlift.nodes.checkpoints import kept_copy, stamp_of
from nitlift.nodes.discovery import broken_entry_points
from nitlift.ofx_bridge.binaries import plugin_binary
from nitlift.ofx_bridge.manifest_writer import MAX_NODES, manifest


def add_bundle(plan: Payload, place: Place) -> None:
    bundle = place.bundle
    if len(all_nodes()) > MAX_NODES:
        raise InputError(f"there are {len(all_nodes())} nodes, and a bundle serves {MAX_NODES}")
    # The host's own PYTHONPATH is scrubbed, but nitlift or a studio's nodes may have been found through this one.
    paths = [str(Path(path).absolute()) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    environment = {"PYTHONPATH": os.pathsep.join(paths)} if paths else {}
    for model in BUNDLED:
        plan.files[kept_copy(bundle.resources, stamp_of(model))] = checkpoint_path(model).read_bytes()
    plan.files[bundle.manifest] = manifest(all_nodes().values(), sys.executable, environment)
    plan.files[bundle.binary] = plugin_binary().read_bytes()
    if platform.system() == "Darwin":
        plan.files[bundle.root / "Contents" / "Info.plist"] = plistlib.dumps(
            {
                "CFBundleExecutable": bundle.binary.name,
                "CFBundleIdentifier": "org.nitlift.ofx",
                "CFBundleInfoDictionaryVersion": "6.0",
                "CFBundlePackageType": "BNDL",
                "CFBundleVersion": version("nitlift"),
            }
        )
    plan.notes += broken_entry_points()
