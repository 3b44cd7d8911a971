"""Retakes the pictures beside this file: python docs/images/screenshot.py REVIEW PROFILED_RUN"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

import pgweigh

HERE = Path(__file__).parent
WIDTH, HEIGHT = 1180, 1200


def show(page: Page, run: str) -> None:
    page.goto("about:blank")
    page.set_content(pgweigh.load(run).report("html"))
    page.wait_for_selector("body[data-drawn]")


review, profiled = sys.argv[1:]
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
    show(page, review)
    box = page.locator("#rounds").bounding_box()
    clip = {"x": 0, "y": 0, "width": WIDTH, "height": box["y"] + box["height"] + 16}
    page.screenshot(path=HERE / "report.png", clip=clip, full_page=True)
    show(page, profiled)
    page.locator("#profiles figure").first.screenshot(path=HERE / "flame-graph.png")
