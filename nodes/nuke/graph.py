"""Walking up the node graph, and adding to it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import nuke

from ..client import ScriptError

_GAP_PIXELS = 40


def upstream(node: nuke.Node | None) -> Iterator[nuke.Node]:
    """This node and those above it on the main input, but for any that are disabled."""
    while node is not None:
        disable = node.knob("disable")
        if not (disable and disable.value()):
            yield node
        node = node.input(0)


class Chain:
    """New nodes, each under the last."""

    def __init__(self, source: nuke.Node | None) -> None:
        self.source = source
        self.nodes: list[nuke.Node] = []

    def add(self, node_class: str) -> nuke.Node:
        above = self.nodes[-1] if self.nodes else self.source
        for selected in nuke.selectedNodes():  # Nuke would splice the new node in after it
            selected.setSelected(False)
        try:
            node = nuke.createNode(node_class, "", False)
        except RuntimeError as error:
            raise ScriptError(
                f"Nuke has not loaded {node_class}; run `nitlift doctor`. Nuke Non-commercial loads no OpenFX plug-ins"
            ) from error
        self.nodes.append(node)
        node.setInput(0, above)
        if above is not None:
            node.setXYpos(above.xpos(), above.ypos() + above.screenHeight() + _GAP_PIXELS)
        return node

    def splice(self) -> None:
        """What read the source now reads the chain's end."""
        for node in nuke.allNodes():
            for index in range(node.inputs()):
                if self.source is not None and node.input(index) == self.source and node not in self.nodes:
                    node.setInput(index, self.nodes[-1])


@contextmanager
def chain_after(source: nuke.Node | None) -> Iterator[Chain]:
    """In the source's group. A chain that cannot be finished is taken away again."""
    chain = Chain(source)
    with nuke.thisGroup() if source is None else source.parent():
        try:
            yield chain
        except Exception:
            for node in reversed(chain.nodes):
                nuke.delete(node)
            raise
