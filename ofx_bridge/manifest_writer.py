"""The manifest: all that the plug-in knows of the nodes, and of the Python that renders them."""

import re
from collections.abc import Iterable, Iterator, Mapping

from nitlift.limits import MAX_PIXELS, MAX_SIDE_PIXELS
from nitlift.nodes import Choice, File, Integer, Node, Number, Parameter, Stamp, Toggle
from nitlift.ofx_bridge.records import VERSION, encode

MAX_NODES = 64  # plugin/entry.cpp has as many entry points

_ALPHA_MODE = Choice(
    "alpha_mode",
    "Source colour is",
    "Premultiplied colour is divided by alpha before the node, and multiplied after it.",
    default="host",
    choices={"host": "As the host says", "premultiplied": "Premultiplied", "straight": "Not premultiplied"},
    group="Alpha",
)
_ANALYSE_AGAIN = {
    "name": "analyse_again",
    "type": "button",
    "label": "Analyse again",
    "hint": "Read the neighbouring frames afresh, after a change upstream that left this frame as it was.",
}


def manifest(nodes: Iterable[Node], python: str, environment: Mapping[str, str]) -> bytes:
    lines = [
        encode("nitlift", {"version": VERSION, "max_side": MAX_SIDE_PIXELS, "max_pixels": MAX_PIXELS}),
        encode("worker", {"python": python}),
        *(encode("environment", {"name": name, "value": value}) for name, value in environment.items()),
    ]
    return b"".join([*lines, *(line for node in nodes for line in _node_lines(node))])


def _node_lines(node: Node) -> Iterator[bytes]:
    fields = {name: getattr(node, name) for name in ("id", "label", "description", "menu", "version", "opaque")}
    neighbours = dict(vars(node.neighbours)) if node.neighbours else {}
    nearer = neighbours.pop("nearer", tuple)
    yield encode("node", fields | neighbours)
    for frames, values in nearer():
        yield encode("reach", {"frames": frames} | {f"value.{name}": value for name, value in values.items()})
    for extra in node.inputs:
        yield encode("input", vars(extra))
    groups = set()
    for parameter in (*node.parameters, _ALPHA_MODE):
        group = parameter.group and "group_" + re.sub(r"\W", "_", parameter.group.lower(), flags=re.ASCII)
        if group and group not in groups:
            groups.add(group)
            heading = {"name": group, "type": "group", "label": parameter.group, "closed": node.collapses_groups}
            yield encode("parameter", heading)
        common = {"name": parameter.name, "label": parameter.label, "hint": parameter.hint, "group": group}
        yield encode("parameter", common | {"default": parameter.default} | _particulars(parameter, node))
        if node.neighbours and parameter.name == node.neighbours.switch:
            yield encode("parameter", _ANALYSE_AGAIN | {"group": group})
    if node.neighbours and not node.neighbours.switch:
        yield encode("parameter", _ANALYSE_AGAIN)


def _particulars(parameter: Parameter, node: Node) -> dict[str, object]:
    match parameter:
        case Number(limits=limits, slider=slider, unit=unit):
            low, high = slider or limits
            return {
                "type": "integer" if isinstance(parameter, Integer) else "number",
                "label": f"{parameter.label} ({unit})" if unit else parameter.label,
                **dict(zip(("min", "max", "low", "high"), (*limits, low, high), strict=True)),
                "digits": 0 if high - low >= 100 else 2,
            }
        case Choice(choices=choices):
            keys = {f"key.{index}": key for index, key in enumerate(choices)}
            labels = {f"label.{index}": label for index, label in enumerate(choices.values())}
            usual, linear = map(list(choices).index, (parameter.default, parameter.linear_default or parameter.default))
            return {"type": "choice", "default": usual, "linear_default": linear, **keys, **labels}
        case Stamp(follows=follows):
            return {"type": "stamp", "initial": parameter.write(node.values())} | {f"follows.{f}": 1 for f in follows}
        case Toggle():
            return {"type": "toggle"}
    return {"type": "file" if isinstance(parameter, File) else "text"}
