"""Headless Chromium, kept off the network."""

import base64
import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

CHROMIUM = shutil.which("chromium")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on the PATH")

# The canvas holds extended sRGB as half floats, for a display with more headroom than any of the pictures asks for.
_DRAWING = """<body>%s<script>
addEventListener("load", () => {
  document.body.textContent = JSON.stringify([...document.images].map((image) => {
    const [width, height] = [image.naturalWidth, image.naturalHeight];
    const context = new OffscreenCanvas(width, height).getContext("2d", {colorType: "float16"});
    context.globalHDRHeadroom = 20;
    context.drawImage(image, 0, 0);
    const pixels = context.getImageData(0, 0, width, height, {pixelFormat: "rgba-float16"}).data;
    return [height, width, new Uint8Array(pixels.buffer).toBase64()];
  }));
});
</script></body>"""


def body_as_json(page, *more_flags):
    """What the page's script has left in its body."""
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --virtual-time-budget=2000 --dump-dom"
    command = [CHROMIUM, *flags.split(), *more_flags, f"--user-data-dir={page.parent / 'profile'}"]
    command += ["--host-resolver-rules=MAP * ~NOTFOUND", page.as_uri(), *["--no-sandbox"] * (os.geteuid() == 0)]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))


def shown_nits(folder, *jpegs):
    """Each as (height, width, 3) BT.2020 nits, with SDR white at 203."""
    import colour

    sources = (f"data:image/jpeg;base64,{base64.b64encode(path.read_bytes()).decode()}" for path in jpegs)
    (page := folder / "drawing.html").write_text(_DRAWING % "".join(f'<img src="{source}">' for source in sources))
    to_bt2020 = colour.matrix_RGB_to_RGB("ITU-R BT.709", "ITU-R BT.2020")
    pictures = []
    for height, width, data in body_as_json(page, "--enable-experimental-web-platform-features"):
        codes = np.frombuffer(base64.b64decode(data), np.float16).reshape(height, width, 4)[..., :3].astype(np.float32)
        pictures.append(203 * (np.sign(codes) * colour.models.eotf_sRGB(np.abs(codes))) @ to_bt2020.T)
    return pictures
