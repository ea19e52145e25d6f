"""Real Chromium, for the benchmarks and the tests that need a browser."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright


class NoChromiumError(Exception):
    pass


@contextmanager
def launched() -> Iterator[Browser]:
    """The one on PATH, or else the one that `playwright install chromium` fetched."""
    with sync_playwright() as playwright:
        names = ("chromium", "chromium-browser", "google-chrome")
        program = next(filter(None, map(shutil.which, names)), playwright.chromium.executable_path)
        if not Path(program).exists():
            raise NoChromiumError("No Chromium: put one on PATH, or run `.venv/bin/playwright install chromium`.")
        with playwright.chromium.launch(executable_path=program) as browser:
            yield browser
