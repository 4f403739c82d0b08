"""Finding nodes: ours by their folder, and a studio's by their entry points."""

import pkgutil
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points

from nitlift.errors import InputError
from nitlift.nodes import builtin
from nitlift.nodes.node import Node

ENTRY_POINT_GROUP = "nitlift.nodes"


def all_nodes() -> dict[str, Node]:
    """By id."""
    return _discover()[0]


def broken_entry_points() -> list[str]:
    """A line for each that gave no node. One studio's broken package does not take the other nodes with it."""
    return _discover()[1]


def find_node(node_id: str) -> Node:
    if node_id not in all_nodes():
        raise InputError("; ".join([f"no node {node_id!r} is installed in this Python", *broken_entry_points()]))
    return all_nodes()[node_id]


@cache
def _discover() -> tuple[dict[str, Node], list[str]]:
    modules = [import_module(found.name) for found in pkgutil.iter_modules(builtin.__path__, f"{builtin.__name__}.")]
    nodes = {node.id: node for module in modules for node in vars(module).values() if isinstance(node, Node)}
    faults = []
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            node = entry.load()
            if not isinstance(node, Node):
                raise TypeError("it is not a nitlift.nodes.Node")
            if nodes.setdefault(node.id, node) is not node:
                raise ValueError(f"the id {node.id} is taken")
        except Exception as error:  # anything can happen in another package's import
            faults.append(f"the entry point {entry.name} = {entry.value} gives no node: {error}")
    return nodes, faults
