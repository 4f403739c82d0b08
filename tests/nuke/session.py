"""A whole session, for Nuke 13's Python: start-up, the menu, both buttons, and a Write."""

import json
import os
import runpy
import sys
from pathlib import Path


def main(folder, manifest, plate, dctl):
    sys.path.insert(0, str(Path(__file__).parent))
    import stand_in as nuke

    sys.modules["nuke"] = nuke
    script = nuke.new_script(Path(manifest).read_text("utf-8"), gui=True)
    for name in ("init.py", "menu.py"):
        runpy.run_path(str(Path(folder, name)))
    os.environ["PYTHONHOME"] = "/the/hosts/own"
    menu = script.toolbar.entries["Nitlift"].entries
    for label in [label for label in menu if label.startswith("Nitlift") and "Write" not in label]:
        nuke.new_read(plate, frames=(1001, 1002))
        menu[label]()

    nuke.new_read(plate, frames=(1001, 1002))
    menu["Nitlift SDR to HDR"]()
    node = nuke.selectedNode()
    sys.modules["nitlift_scripts.nuke.knobs"].put(node, "model", "bt2446a")
    node["nitlift_analyse"].execute()
    returned_early = node["shots"].value() == ""
    script.finish_work()
    script.answers.append(dctl)
    node["nitlift_bake"].execute()
    script.finish_work()
    menu["Nitlift HDR Write"]()
    seen = {"returned_early": returned_early, "shots": node["shots"].evaluate(), "messages": script.messages}
    print(json.dumps(dict(seen, write=nuke.selectedNode()["file"].evaluate(), modules=list(sys.modules))))


if __name__ == "__main__":
    main(*sys.argv[1:])
