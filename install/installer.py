"""`nitlift install` and `nitlift uninstall`. They change and remove only what a receipt says is ours."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from nitlift.errors import Error, InputError
from nitlift.files import atomic_write
from nitlift.install import blocks
from nitlift.install.bundle import add_bundle
from nitlift.install.payload import Payload
from nitlift.install.places import Bundle, Place, choose_place, standard_folder, user_folder
from nitlift.install.receipt import Receipt, remember_folders, remembered_folders
from nitlift.install.scripts import add_scripts
from nitlift.install.search_path import add_search_path

PARTS: tuple[Callable[[Payload, Place], None], ...] = (add_bundle, add_search_path, add_scripts)
"""Each adds to a host's plan. Whatever it adds is recorded, checked by the doctor, and removed."""


def plan_for(place: Place) -> Payload:
    plan = Payload()
    for add in PARTS:
        add(plan, place)
    return plan


def install(
    host: str, into: Path | None = None, *, user: bool = False, overwrite: bool = False
) -> tuple[Place, Payload]:
    place = choose_place(host, into, user=user)
    plan, receipt = plan_for(place), Receipt.read(place.bundle)
    for path, content in plan.files.items():
        if path.exists() and not (overwrite or _is_ours(path, receipt) or path.read_bytes() == content):
            raise InputError(f"{path} exists, and is not as nitlift wrote it; pass --overwrite to replace it")
    for path, lines in plan.blocks.items():
        blocks.edited(path, lines)  # a file that cannot be edited is refused before anything is written

    wanted = {*plan.files, *plan.blocks}
    receipt.made |= {folder for path in wanted for folder in path.parents if not folder.exists()}
    receipt.made |= {path for path in plan.blocks if not path.exists()}
    needed = receipt.hosts.setdefault(host, set())
    receipt.write()
    try:
        for path, content in plan.files.items():
            with atomic_write(path) as scratch:  # a running host keeps the old file, and its cache sees a new date
                scratch.write_bytes(content)
                if path == place.bundle.binary:
                    scratch.chmod(0o755)
            needed.add(path)
            receipt.digests[path] = digest_of(path)
        for path, lines in plan.blocks.items():
            blocks.write_block(path, lines)
            needed.add(path)
        # Checkpoints of earlier releases stay, for the projects that were made with them.
        old = {path for path in needed - wanted if not path.is_relative_to(place.bundle.resources)}
        plan.notes += _release(receipt, host, old)
    finally:
        receipt.write()
    if place.studio:
        _remember(place.bundle.folder)
    return place, plan


def uninstall(host: str, into: Path | None = None) -> list[str]:
    """Returns what it did, a line for each thing."""
    folders = [choose_place(host, into).bundle.folder] if into else [user_folder(), standard_folder()]
    receipts = [receipt for receipt in map(Receipt.read, map(Bundle, folders)) if host in receipt.hosts]
    if not receipts:
        where = " or ".join(map(str, folders))
        raise InputError(f"nitlift is not installed for {host} in {where}; `nitlift doctor` lists the installs")
    lines = []
    for receipt in receipts:
        staying = {path for path in receipt.hosts[host] if path.is_relative_to(receipt.bundle.root)}
        for other in receipt.hosts.keys() - {host}:
            receipt.hosts[other] |= staying
        lines += _release(receipt, host, set(receipt.hosts[host]))
        del receipt.hosts[host]
        if receipt.hosts:
            receipt.write()
            lines.append(f"removed {host}; {receipt.bundle.root} stays for {', '.join(receipt.hosts)}")
        else:
            receipt.bundle.receipt.unlink()
            lines.append(f"removed {receipt.bundle.root}")
        for folder in sorted(receipt.made, reverse=True):
            with suppress(OSError):  # it holds something of the user's
                folder.rmdir()
    _remember()
    return lines


def digest_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _is_ours(path: Path, receipt: Receipt) -> bool:
    return path.is_relative_to(receipt.bundle.root) or receipt.digests.get(path) == digest_of(path)


def _release(receipt: Receipt, host: str, paths: set[Path]) -> list[str]:
    """Removes those that no other host needs. Returns a line for each that had to be left."""
    receipt.hosts[host] -= paths
    left = []
    for path in sorted(paths.difference(*receipt.hosts.values())):
        if path not in receipt.digests:
            if blocks.has_block(path):
                blocks.write_block(path, [])
                if path in receipt.made and not path.read_bytes():
                    path.unlink()
        elif path.exists() and not _is_ours(path, receipt):
            left.append(f"left {path}, which was edited")
        else:
            path.unlink(missing_ok=True)
        receipt.digests.pop(path, None)
    return left


def _remember(*folders: Path) -> None:
    with suppress(Error, OSError):  # a deployment account may have no home, and the list only helps the doctor
        remember_folders([*remembered_folders(), *folders])
