"""Adds the trim `exposure` to nitlift's source as it is imported, and finds it everywhere."""

import importlib.util
import sys
from pathlib import Path


def load_with(name, old, new):
    spec = importlib.util.find_spec(name)
    source = Path(spec.origin).read_text("utf-8")
    assert source.count(old) == 1
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    exec(source.replace(old, new), vars(module))


def check():
    import torch

    import nitlift
    from nitlift.backends import cpu_source
    from nitlift.backends.reference import Backend, Treatment
    from nitlift.cli.main import build_parser
    from nitlift.export.still_graph import Graph
    from nitlift.models.catalogue import load_model
    from nitlift.nodes import find_node
    from nitlift.pipeline.shots import read_shot_file
    from nitlift.render.farm.listing import read_list
    from nitlift.steps.finish import terms_of

    model, grey = load_model("lsn"), torch.full((3, 4, 4), 0.3)
    terms = terms_of(nitlift.Settings(exposure=1), "p3", 1.0, model.finish_limits)
    assert abs(Backend(model).render(grey, Treatment({}, False, terms)).mean() - 2 * 203 * 0.3**2.4) < 0.05

    assert build_parser("convert").parse_args(["convert", "a", "b", "--exposure", "-1"]).exposure == -1
    assert find_node("org.nitlift.sdrtohdr").values(exposure=2)["exposure"] == 2
    Path("list.csv").write_text("source,exposure\na.mov,0.5\n")
    assert read_list(Path("list.csv"), print)[0]["exposure"] == 0.5

    stored = (Path(__file__).parents[1] / "stored" / "release1" / "shots.json").read_text()
    Path("shots.json").write_text(stored.replace('"white": 150', '"exposure": 1'))
    assert read_shot_file(Path("shots.json")).settings(1, nitlift.Settings()).exposure == 1

    graphs = [Graph(nitlift.Settings(exposure=stops, quality="draft")) for stops in (0, 1)]
    dim, bright = (graph(grey[None], *graph.example()[1:]) for graph in graphs)
    assert (bright > dim + 0.05).all()
    assert (
        cpu_source.sources()["steps.h"].count("vexp2") == (cpu_source.FOLDER / "steps.h").read_text().count("vexp2") + 1
    )


if __name__ == "__main__":
    declaration = '    exposure: Annotated[float, Option("scales all light", "STOPS", (-2, 2))] = 0.0\n'
    load_with("nitlift.steps.trims", "\n\nTRIMS =", declaration + "\n\nTRIMS =")
    formula = "    nits = nits * (0 * nits[:1] + terms.exposure).exp2()\n"
    load_with("nitlift.steps.finish", "    guarded = _guard_colour(", formula + "    guarded = _guard_colour(")
    check()
