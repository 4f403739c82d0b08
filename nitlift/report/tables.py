"""A measurement as a table, JSON or CSV. Frames are written one at a time."""

import csv
import json
from typing import TextIO

import numpy as np

from nitlift.report.measuring import Measurement

FORMAT_VERSION = 1
_FORMULA_STARTS = ("=", "+", "-", "@")


def write_json(measurement: Measurement, out: TextIO) -> None:
    footage, reference = measurement.footage, measurement.reference
    head = {
        "version": FORMAT_VERSION,
        "input": footage.name,
        "reference": reference.name if reference else None,
        "range": "hdr" if footage.is_hdr else "sdr",
        "summary": measurement.summary,
    }
    out.write(json.dumps(head, indent=2).removesuffix("\n}") + ',\n  "frames": [')
    for position, scores in enumerate(measurement.frames()):
        source, number = footage.locate(position)
        row = {"frame": number, "file": source.path(number).name, **scores}
        out.write(f"{',' * (position > 0)}\n    {json.dumps(row)}")
    out.write("\n  ]\n}\n")


def write_csv(measurement: Measurement, out: TextIO) -> None:
    """The last row is the summary."""
    writer = csv.DictWriter(out, ["frame", "file", *measurement.summary], lineterminator="\n")
    writer.writeheader()
    for position, scores in enumerate(measurement.frames()):
        source, number = measurement.footage.locate(position)
        writer.writerow({"frame": number, "file": _as_cell(source.path(number).name), **scores})
    writer.writerow({"frame": "summary", **measurement.summary})


def write_table(measurement: Measurement, out: TextIO, *, per_frame: bool) -> None:
    footage, metrics, count = measurement.footage, measurement.metrics, len(measurement.footage)
    if per_frame:
        widths = {name: max(len(name), 8) for name in measurement.columns}
        print(*(name.rjust(width) for name, width in widths.items()), " frame", file=out)
        for position, scores in enumerate(measurement.frames()):
            cells = (metrics[name].show(scores[name]).rjust(width) for name, width in widths.items())
            print(*cells, "", printable(footage.label(position)), file=out)
        print(file=out)
    print(
        f"{printable(footage.name)}: {'HDR' if footage.is_hdr else 'SDR'}, {count} frame{'s' * (count != 1)}", file=out
    )
    if count > 1:
        print(f"{'':14}{'summary':>10}{'':5}{'lowest':>10}{'highest':>10}", file=out)
    for name, value in measurement.summary.items():
        metric, values = metrics[name], measurement.columns.get(name, np.empty(0))
        known = values[~np.isnan(values)]
        ends = (known.min(), known.max()) if len(known) else (None, None)
        spread = "".join(f"{metric.show(end):>10}" for end in ends) if count > 1 else ""
        print(f"{name:14}{metric.show(value):>10} {metric.unit:4}{spread}  {metric.meaning}", file=out)


def printable(text: str) -> str:
    """Without the control characters and stray bytes that a file name can hold."""
    return "".join(character if character.isprintable() else "?" for character in text)


def _as_cell(text: str) -> str:
    """Text that a spreadsheet will not run, even one that splits the line at semicolons."""
    parts = printable(text).split(";")
    return ";".join("'" * part.lstrip(' "').startswith(_FORMULA_STARTS) + part for part in parts)
