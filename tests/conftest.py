import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Hypothesis also draws literals from whichever of our modules are loaded, so examples would depend on the tests' order.
providers._get_local_constants = providers.Constants


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public datasets."""
    folder = os.environ.get("PANELSIFT_REFERENCE_DATA")
    if not folder:
        pytest.skip("PANELSIFT_REFERENCE_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("There is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has everything that the tests need, so a skip there means that something went untested."""
    report = yield
    if report.skipped and os.environ.get("PANELSIFT_FAIL_ON_SKIP"):
        report.outcome = "failed"
        report.longrepr = f"Skipped in CI: {report.longrepr}"
    return report
