"""Chromium for tests."""

import warnings
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from benchmarks import chromium
from dashboard import bundle

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    """For one module only: while Playwright runs it holds this thread's event loop, which other tests need."""
    with ExitStack() as stack:
        try:
            yield stack.enter_context(chromium.launched())
        except chromium.NoChromiumError as error:
            warnings.warn(f"THE BROWSER TESTS DID NOT RUN. {error}", stacklevel=1)
            pytest.skip(str(error))


def serious_findings(page):
    """What axe-core holds against the page as it is now."""
    if not page.evaluate("'axe' in window"):
        page.evaluate((bundle.FRONTEND / "node_modules/axe-core/axe.min.js").read_text() + ";0")
    violations = page.evaluate("axe.run({resultTypes: ['violations']}).then((results) => results.violations)")
    return [
        f"{violation['id']}: {node['html'][:120]}: {node['failureSummary']}"
        for violation in violations
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]
