"""Photographs the web page at work on the demo's footage. It needs Chromium on PATH.

python -m examples.screenshot docs/page.jpg
"""

import argparse
import tempfile
from pathlib import Path

from tests.web.browser import chromium

import clipmatch
from clipmatch.web.server import serving
from examples.demo import draw_footage


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path)
    picture = parser.parse_args().picture
    with tempfile.TemporaryDirectory() as name, clipmatch.open(Path(name, "library")) as library:
        draw_footage(Path(name))
        for broadcast in Path(name, "broadcasts").iterdir():
            library.add(broadcast)
        with serving(library) as site, chromium() as browser:
            page = browser.new_page(
                viewport={"width": 1400, "height": 1060}, device_scale_factor=1.5, color_scheme="dark"
            )
            page.goto(site.url)
            page.set_input_files("#file", Path(name, "advert.mp4"))
            page.wait_for_selector("#view[aria-busy=false] .row")
            page.screenshot(path=picture, type="jpeg", quality=85)


if __name__ == "__main__":
    main()
