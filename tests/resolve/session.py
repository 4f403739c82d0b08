"""Runs the installed script as Resolve's menu does: with `resolve` given, and no `__file__`."""

import os
import sys
from pathlib import Path


def main(script, clip):
    sys.path.insert(0, str(Path(__file__).parent))
    from stand_in import Item, Resolve

    item = Item(clip)
    edited = Path(script).read_bytes().replace(b"= dict()", b"= dict(model='bt2446a', size=9)")
    exec(edited, {"resolve": Resolve(os.environ["NITLIFT_LUT_FOLDER"], [item, Item(None)])})
    print(item.luts[0])


if __name__ == "__main__":
    main(*sys.argv[1:])
