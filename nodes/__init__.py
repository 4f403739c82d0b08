"""Each node, declared once: inputs, parameters with units, render. Every front end derives from these."""

from nitlift.nodes.discovery import all_nodes, find_node
from nitlift.nodes.node import Clip, Input, MissingFrame, Neighbours, Node, Picture, Request
from nitlift.nodes.parameters import Choice, File, Integer, Number, Parameter, Stamp, Text, Toggle, Values

__all__ = [
    "Choice",
    "Clip",
    "File",
    "Input",
    "Integer",
    "MissingFrame",
    "Neighbours",
    "Node",
    "Number",
    "Parameter",
    "Picture",
    "Request",
    "Stamp",
    "Text",
    "Toggle",
    "Values",
    "all_nodes",
    "find_node",
]
