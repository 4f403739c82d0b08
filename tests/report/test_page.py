"""The page, in headless Chromium and at feature length."""

import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from nitlift.report.checks import Check, Verdict, run_checks
from nitlift.report.contents import shot_rows
from nitlift.report.job import report_files
from nitlift.report.page import render_page
from nitlift.report.shot_table import FoundShot, ShotFinder
from tests.chromium import body_as_json, needs_chromium
from tests.report.footage import write_hdr
from tests.support import needs_ffmpeg, noise, scenery, write_pixels

MARKUP = "<img src=x onerror=document.title='run'>&amp;{{7*7}}\"$^$<script>"
FEATURE_FRAMES = 3 * 3600 * 24

# Added after the page's own content: it works the controls as a user would, and writes down what it sees.
PROBE = """<script>
const blocked = [];
addEventListener("securitypolicyviolation", (event) => blocked.push(event.blockedURI));
addEventListener("load", () => setTimeout(() => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const [figure] = all("figure"), [slider] = all("input"), [menu] = all("select");
  const shown = () => all(".view", figure).filter((view) => view.offsetWidth).map((view) => view.alt);
  const split = () => all(".split")[0].offsetLeft / all(".compare")[0].offsetWidth;
  const seen = {views: [shown()], splits: [split()]};
  slider.value = 20; slider.dispatchEvent(new Event("input"));
  menu.selectedIndex = 2; menu.dispatchEvent(new Event("change"));
  seen.views.push(shown()); seen.splits.push(split());
  document.body.textContent = JSON.stringify({...seen, blocked,
    clip: getComputedStyle(all(".before")[0]).clipPath, title: document.title,
    verdict: all("#verdict")[0].innerText, name: all("#name")[0].textContent,
    failed: Object.fromEntries(all("#checks .fail").map((row) =>
      [row.dataset.check, all(".frames", row)[0].textContent])),
    frames: all("article").map((article) => article.dataset.frame), cuts: all("#cuts path").length,
    shots: all("#shots tbody tr").map((row) =>
      [all("img", row).length, row.cells[2].innerText, row.cells[9].innerText]),
    broken: all("img").filter((image) => !image.naturalWidth).length, scripts: all("script").length,
    fetched: performance.getEntriesByType("resource").map((entry) => entry.name)});
}));
</script>"""


def in_chromium(page):
    probed = Path("probed.html").absolute()
    probed.write_text(page.read_text() + PROBE)
    return body_as_json(probed)


@needs_chromium
def test_the_page_works_offline_and_markup_stays_text(run, source, converted):
    frames = [nits.clone() for nits in converted]
    frames[3][:, 9, 99] = 4000
    name = write_hdr(f"{MARKUP}.####.tif", frames)
    assert run("report", name, "qc.html", "--source", source)[0] == 1
    seen = in_chromium(Path("qc.html"))
    assert (seen["verdict"], seen["failed"], seen["frames"][0]) == ("FAIL", {"peak": "frame 1004"}, "1004")
    assert (seen["name"], seen["title"], seen["scripts"]) == (str(name), f"FAIL: {name}", 2)
    assert (seen["cuts"], seen["broken"], seen["fetched"], seen["blocked"]) == (1, 0, [], [])
    assert seen["shots"] == [[1, "1001-1008", "peak"], [1, "1009-1012", ""]]
    assert seen["views"] == [["heat map"], ["over white"]]
    assert seen["splits"] == pytest.approx([0.5, 0.2], abs=0.01) and "80%" in seen["clip"]


@needs_ffmpeg
def test_a_clip_s_codec_sound_timecodes_and_levels_are_listed():
    write_hdr("mute.mov", [level * scenery(36, 64, level)[1].expand(3, -1, -1) for level in [400] * 5 + [900] * 4])
    command = "ffmpeg -v error -i mute.mov -f lavfi -i sine=r=48000:d=0.375 -c:v copy -c:a pcm_s24le -ac 2"
    subprocess.run([*command.split(), "-timecode", "09:59:59:22", "-metadata:s:a", "language=fra", "a.mov"], check=True)
    report = report_files("a.mov", "qc.html")
    page, rows = Path("qc.html").read_text(), shot_rows(report.findings, report.checks)
    assert "prores HQ, 64x36, yuv422p10le, 24 frames a second" in page and "pcm_s24le, stereo, 48 kHz, fra" in page
    assert [row.timecodes for row in rows] == [("09:59:59:22", "10:00:00:02"), ("10:00:00:03", "10:00:00:06")]
    peaks = [level * float(scenery(36, 64, level)[1].max()) for level in (400, 900)]
    assert [row.max_cll for row in rows] == pytest.approx(peaks, rel=0.03)


def test_the_names_of_separate_stills_stay_text_in_the_chart_and_the_checks(run):
    for name in (MARKUP, "<b>\udcff"):
        write_hdr("in/plain.tif", [2000 * noise(8, 8)]).rename(f"in/{name}.tif")
    assert run("report", "in", "qc.html")[0] == 1
    page = Path("qc.html").read_text()
    assert "<img src=x" not in page and "<b>?" not in page and page.count("<script") == 1
    assert "&lt;img src=x" in page[page.index("<svg") : page.index("</svg>")]


def test_the_worst_feature_stays_under_ten_megabytes():
    """Three hours of noise, with a cut every second and every check failing on a different frame."""
    write_hdr("a.tif", [4000 * noise(400, 720).round()])
    write_pixels(Path("sdr.png"), noise(400, 720, 1).round())
    findings = report_files("a.tif", "one.html", source="sdr.png").findings
    for footage in (findings.footage, findings.source):
        footage.runs = [(footage.runs[0][0], range(FEATURE_FRAMES))]
    random = np.random.default_rng(0)
    columns = {name: random.random(FEATURE_FRAMES) * 2 * (values[0] or 9) for name, values in findings.columns.items()}
    finder, frame, picture = ShotFinder(), findings.footage.at(0).frame, 1000 * noise(72, 128)
    for _ in range(1300):  # more pictures than there is room for
        finder.end_run()
        finder.add(frame.with_metadata(timecode="01:00:00:00"), *[picture] * 2)
    pictures = [shot.picture for shot in finder.finish()]
    assert pictures[0] and not pictures[-1]
    shots = [FoundShot(23 * n, *["01:00:00:00"] * 2, picture) for n, picture in enumerate(pictures + [None] * 9600)]
    findings = replace(findings, columns=columns, shots=shots)
    checks = [
        Check(check.name, Verdict("fail", check.verdict.detail, np.arange(n, FEATURE_FRAMES, 2), n))
        for n, check in enumerate(run_checks(findings))
    ]
    page = render_page(findings, checks)
    assert page.count("<article") == 6 and len(page.encode()) < 10e6
