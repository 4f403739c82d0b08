"""What saved projects rely on, and the rules of declaration."""

import pytest

from nitlift.errors import InputError
from nitlift.nodes import Choice, Integer, Node, Number, Text, find_node
from nitlift.nodes.cache import Cache
from nitlift.pipeline.settings import OPTIONS, Settings

SETUPS = "unmanaged resolve-dwg acescct nuke-linear acescg acescg-view resolve-ootf"
SDR = "setup rec709 srgb gamma22 linear acescg aces2065-1 acescct davinci acescct-view acescg-view davinci-ootf"
HDR = "setup pq hlg p3-pq linear linear-rec709 acescg aces2065-1 acescct davinci acescct-view acescg-view davinci-ootf"
NAMED = {"input_ocio": "", "output_ocio": ""}

# Projects hold these names, the positions of these choices, and nothing for a default. Only ever append.
RELEASED = {
    "org.nitlift.sdrtohdr": {
        "setup": ("unmanaged", SETUPS),
        "input_space": ("setup", SDR),
        "output_space": ("setup", HDR),
        **NAMED,
        "check_setup": False,
        "view": ("result", "result preview wipe added"),
        "peak": 1000,
        "white": 203,
        "strength": 1,
        "saturation": 1,
        "gamut": ("p3", "p3 bt2020"),
        "deband": True,
        "matte_channel": ("auto", "auto alpha brightest"),
        "checkpoint": "",
        "made_with": "",
        "model": ("lsn", "lsn bt2408 bt2446a bt2446b bt2446c aces"),
        "quality": ("full", "full draft"),
        "device": ("auto", "auto cpu cuda"),
        "precision": ("exact", "exact fast"),
        "steady": True,
        "shots": "",
        "frame_offset": 0,
    },
    "org.nitlift.hdrtosdr": {
        "setup": ("unmanaged", SETUPS),
        "input_space": ("setup", HDR),
        "output_space": ("setup", SDR),
        **NAMED,
        "method": ("bt2446c", "ocio2 bt2446c clip bt2446a reinhard hable linear mu-law learned aces2 inverse"),
        "checkpoint": "",
        "steady": True,
        "frame_offset": 0,
        "lut": "",
        "preview": False,
        "preview_white": 100,
    },
    "org.nitlift.colourtransform": {
        "config": "",
        "from_space": "scene_linear",
        "to_space": "scene_linear",
        "view": "",
        "looks": "",
        "inverse": False,
    },
}


@pytest.mark.parametrize("node_id", RELEASED)
def test_names_defaults_and_choices_are_as_released(node_id):
    parameters = {parameter.name: parameter for parameter in find_node(node_id).parameters}
    for name, released in RELEASED[node_id].items():
        default, choices = released if isinstance(released, tuple) else (released, "")
        assert parameters[name].default == default
        assert list(getattr(parameters[name], "choices", ()))[: len(choices.split())] == choices.split()


def test_sdr_to_hdr_has_the_options_of_convert():
    values = find_node("org.nitlift.sdrtohdr").values()
    assert OPTIONS.keys() - values.keys() == {"raw"}
    assert Settings(**{name: values[name] for name in OPTIONS.keys() & values.keys()}) == Settings()


def node(**fields):
    return Node(**{"id": "com.example.a", "label": "A", "description": "", "render": lambda r: r.source} | fields)


@pytest.mark.parametrize(
    ("declare", "words"),
    [
        (lambda: node(id="Com.Example"), "lower-case"),
        (lambda: node(parameters=(Text("a", "A", ""),) * 2), "two parameters"),
        (lambda: node().values(gain=1), "no parameter 'gain'"),
        (lambda: Text("A b", "A", ""), "lower-case"),
        (lambda: Number("a", "A", "", default=float("nan"), limits=(0, 1)), "from 0 to 1"),
        (lambda: Integer("a", "A", "", default=0.5, limits=(0, 1)), "whole number"),
        (lambda: Choice("a", "A", "", default="c", choices={"b": "B"}), "one of b"),
        (lambda: find_node("com.example.absent"), "no node"),
    ],
)
def test_mistakes_are_named(declare, words):
    with pytest.raises(InputError, match=words):
        declare()


def test_the_cache_drops_what_was_used_longest_ago_to_stay_in_budget():
    cache, made = Cache(budget_bytes=25), []
    for name in "abacab":
        cache.get((name,), lambda name=name: made.append(name) or name, 10)
    assert made == list("abcb")
    cache.forget("a")
    assert [cache.get((name,), lambda: "new", 10) for name in "ba"] == ["b", "new"]
