"""Prints HTML pages to PDFs, as a browser does."""

from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.servers import programs
from tests.support.browser import LEAN_CHROMIUM


def with_chromium(pages: list[Path], folder: Path, tagged: bool) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=programs.chromium(), args=LEAN_CHROMIUM
        )
        page = browser.new_page(offline=True)
        margin = dict.fromkeys(("top", "right", "bottom", "left"), "18mm")
        for each in pages:
            page.set_content(each.read_text(encoding="utf-8"))
            path = folder / f"{each.stem}.pdf"
            page.pdf(path=path, format="A4", margin=margin, print_background=True, tagged=tagged)
        browser.close()
