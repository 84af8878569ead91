"""Make docs/page.png from the bundled example: python tests/web/screenshot.py"""

import io
import tempfile
from pathlib import Path

from browsing import chromium, serving, try_example
from PIL import Image

TARGET = Path(__file__).resolve().parents[2] / "docs" / "page.png"

with tempfile.TemporaryDirectory() as folder, serving(folder) as (_, address), chromium() as browser:
    page = browser.new_page(viewport={"width": 1366, "height": 720}, color_scheme="dark")
    page.goto(address)
    try_example(page, "A noisy street")
    page.get_by_label("Position").fill("5.2")
    page.mouse.click(2, 2)
    shot = page.screenshot()

Image.open(io.BytesIO(shot)).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(TARGET, optimize=True)
print(f"{TARGET}: {TARGET.stat().st_size // 1000} kB")
