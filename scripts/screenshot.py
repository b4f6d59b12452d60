"""Make the README's picture from the example's report: python -m scripts.screenshot [REPORT.html]"""

import io
import sys
from pathlib import Path

from PIL import Image

from tests.viewer.browser import chromium, visit

PICTURE = Path(__file__).parents[1] / "docs" / "viewer.png"

if __name__ == "__main__":
    report = Path(sys.argv[1] if sys.argv[1:] else "out/report.html").resolve(strict=True)
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 2160, "height": 860}, timezone_id="UTC")
        visit(page, report, "dataset=shop.sales&column=revenue")
        page.locator(".row.start").wait_for()
        picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=50, dither=Image.Dither.NONE).save(
        PICTURE, optimize=True
    )
    print(f"{PICTURE}: {PICTURE.stat().st_size // 1000} KB")
