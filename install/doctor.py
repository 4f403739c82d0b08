"""`nitlift doctor`: what is installed where, whether it renders, and how to mend it."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

from nitlift.backends.devices import select_device
from nitlift.colour.transfer import REFERENCE_WHITE_NITS, pq_decode
from nitlift.errors import Error
from nitlift.install import blocks
from nitlift.install.installer import digest_of, plan_for
from nitlift.install.places import Bundle, Place, searched_folders, standard_folder, user_folder
from nitlift.install.receipt import Receipt, remembered_folders
from nitlift.install.search_path import how_to_search
from nitlift.nodes.builtin.sdr_to_hdr import SDR_TO_HDR
from nitlift.nodes.discovery import broken_entry_points
from nitlift.ofx_bridge.host.session import Host
from nitlift.ofx_bridge.records import decode
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.settings import Settings

_DRIVER_SECONDS = 20


@dataclass(frozen=True)
class Diagnosis:
    text: str
    fix: str = ""
    """Only a problem has one."""


def examine(into: Path | None = None) -> Iterator[Diagnosis]:
    """Every install that can be found, or the one in `into`."""
    yield Diagnosis(f"nitlift {version('nitlift')} in {sys.executable}; torch {torch.__version__}")
    yield _gpu_finding()
    for fault in broken_entry_points():
        yield Diagnosis(fault, "mend or uninstall the package that declares it")
    folders = [into.expanduser().resolve()] if into else [*searched_folders(), user_folder(), *remembered_folders()]
    bundles = [bundle for bundle in map(Bundle, dict.fromkeys(folders)) if bundle.root.exists()]
    if not bundles:
        yield Diagnosis(
            "the nodes are not installed", "run `nitlift install resolve`, or nuke, natron, or ofx --into DIR"
        )
    for bundle in bundles:
        yield from _examine_bundle(bundle)
    if len(seen := [str(bundle.folder) for bundle in bundles if bundle.folder in searched_folders()]) > 1:
        yield Diagnosis(f"hosts find a bundle in each of {', '.join(seen)}", "uninstall all but one")


def _gpu_finding() -> Diagnosis:
    """The check that a conversion starts with, at each quality and precision."""
    try:
        select_device("cuda")
    except Error as error:
        cause = str(error).partition(": ")[2]
        if not (card := _nvidia_card()):
            return Diagnosis(f"no GPU, so the CPU computes: {cause}")
        if torch.version.cuda:
            fix = f"update NVIDIA's driver to one for CUDA {torch.version.cuda}, and check CUDA_VISIBLE_DEVICES"
        else:
            fix = "install the PyTorch for CUDA 13 as pytorch.org describes, and then nitlift's extra `cuda`"
        return Diagnosis(f"there is a GPU ({card}), but {cause}", f"{fix}; until then the CPU computes")
    try:
        for quality, precision in (("full", "exact"), ("full", "fast"), ("draft", "exact")):
            Converter(Settings(device="cuda", quality=quality, precision=precision))
    except Error as error:
        fix = "update the driver, and have the CuPy for torch's CUDA; until then the CPU computes"
        return Diagnosis(f"there is a GPU, but nitlift {error}", fix)
    return Diagnosis(f"{torch.cuda.get_device_name()} computes: its kernels passed their start-up check")


def _nvidia_card() -> str:
    """The first one's name, from the tool that comes with NVIDIA's driver."""
    command = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    try:
        names = subprocess.run(command, capture_output=True, check=True, timeout=_DRIVER_SECONDS).stdout
    except (OSError, subprocess.SubprocessError):
        return ""
    return names.decode(errors="replace").partition("\n")[0].strip()


def _examine_bundle(bundle: Bundle) -> Iterator[Diagnosis]:
    try:
        receipt = Receipt.read(bundle)
    except Error as error:
        yield Diagnosis(*str(error).split("; ", 1)) if "; " in str(error) else Diagnosis(str(error), "make it readable")
        return
    studio = bundle.folder not in (standard_folder(), user_folder())
    places = [Place(host, bundle, studio) for host in receipt.hosts] or [Place("ofx", bundle, studio)]
    yield Diagnosis(f"{bundle.root}: installed for {', '.join(receipt.hosts) or 'another system'}")
    if not receipt.hosts:
        yield Diagnosis("it has no plug-in for this system", _reinstall(places[0]))
        return

    damage = [
        Diagnosis(f"{path} {fault}", _reinstall(place, "--overwrite"))
        for place in places
        for path in sorted(receipt.hosts[place.host])
        if (fault := _fault_of(path, receipt))
    ]
    yield from {finding.text: finding for finding in damage}.values()
    python = _python_of(bundle)
    if python and not Path(python).exists():
        yield Diagnosis(f"its Python, {python}, is gone", _reinstall(places[0]))
        return
    if python == sys.executable and not damage:
        for place in places:
            files = plan_for(place).files
            if any(not path.is_file() or path.read_bytes() != content for path, content in files.items()):
                yield Diagnosis(
                    f"nitlift or its nodes have changed since the install for {place.host}", _reinstall(place)
                )
    yield from _search_findings(places)
    yield _test_frame(places[0], python)


def _fault_of(path: Path, receipt: Receipt) -> str:
    if not path.is_file():
        return "is missing"
    if path not in receipt.digests:
        return "" if blocks.has_block(path) else "has lost its nitlift block"
    return "" if digest_of(path) == receipt.digests[path] else "has changed since it was installed"


def _python_of(bundle: Bundle) -> str:
    records = map(decode, bundle.manifest.read_bytes().splitlines() if bundle.manifest.is_file() else [])
    named = (record.fields.get("python", "") for record in records if record.kind == "worker")
    return os.environ.get("NITLIFT_PYTHON") or next(named, "")


def _search_findings(places: list[Place]) -> Iterator[Diagnosis]:
    for place in places:
        folder = place.bundle.folder
        nuke_path = [Path(entry).resolve() for entry in os.environ.get("NUKE_PATH", "").split(os.pathsep) if entry]
        if place.host == "nuke" and place.studio and folder not in (*nuke_path, *searched_folders()):
            yield Diagnosis("Nuke will not find it, if it is started from here", f"add {folder} to NUKE_PATH")
        elif place.host != "nuke" and folder not in searched_folders():
            yield Diagnosis(f"{place.host} will not find it, if it is started from here", how_to_search(place))


def _test_frame(place: Place, python: str) -> Diagnosis:
    """White at strength 0 must come out at BT.2408's level. The model still loads and runs."""
    try:
        with Host(place.bundle.binary) as host:
            instance = host.create(SDR_TO_HDR.id, strength=0)
            host.connect(instance, np.ones((1, 36, 64, 4), np.float32))
            result = host.render(instance)
    except (Error, OSError) as error:
        return Diagnosis(f"the plug-in fails: {error}", _reinstall(place, "--overwrite"))
    if not result.ok:
        fix = f"unset any NITLIFT_ variable that is wrong; or reinstall nitlift with pip, and {_reinstall(place)}"
        return Diagnosis(f"the test frame failed: {' '.join(host.messages)}", fix)
    nits = pq_decode(torch.from_numpy(result.pixels[..., :3]))
    if not (nits - REFERENCE_WHITE_NITS).abs().max() < 0.5:
        return Diagnosis(f"white came out at {nits.mean():.1f} nits, not {REFERENCE_WHITE_NITS:g}", _reinstall(place))
    return Diagnosis(
        f"{len(host.nodes)} nodes; a test frame rendered through {python}, with white at {nits.mean():.0f} nits"
    )


def _reinstall(place: Place, *options: str) -> str:
    where = (
        ["--into", str(place.bundle.folder)] if place.studio else ["--user"] * (place.bundle.folder == user_folder())
    )
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return f"run `{join(['nitlift', 'install', place.host, *where, *options])}`"
