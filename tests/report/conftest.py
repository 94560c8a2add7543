import shutil

import pytest
import vl_convert
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="module")
def only_svg():
    """PNG and PDF files are slow to make, and are made from the SVG."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("svg_to_png", "svg_to_pdf"):
            patch.setattr(vl_convert, name, lambda *_, **__: b"")
        yield
