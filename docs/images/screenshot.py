"""Retakes the pictures beside this file: python docs/images/screenshot.py RUN_DIRECTORY"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

import pgweigh

HERE = Path(__file__).parent
WIDTH, TALLEST = 1180, 1200

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": WIDTH, "height": TALLEST})
    page.set_content(pgweigh.load(sys.argv[1]).report("html"))
    page.wait_for_selector("body[data-drawn]")
    boxes = [part.bounding_box() for part in page.locator("section:visible, figure").all()]
    ends = [box["y"] + box["height"] + 16 for box in boxes]
    height = max((end for end in ends if end <= TALLEST), default=TALLEST)
    clip = {"x": 0, "y": 0, "width": WIDTH, "height": height}
    page.screenshot(path=HERE / "report.png", clip=clip)
    if page.locator(".flame").count():
        page.locator(".flame").first.screenshot(path=HERE / "flame-graph.png")
