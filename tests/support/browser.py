"""Opening a page of the report, and reading what it shows."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

SVG = "{http://www.w3.org/2000/svg}"


def opened(browser, path, width=1280, **options):
    """The page, having asked the network for nothing, logged nothing, and kept to the screen's width."""
    context, noise = browser.new_context(offline=True, viewport={"width": width, "height": 800}, **options), []
    page = context.new_page()
    page.on("console", lambda message: noise.append(message.text))
    page.on("pageerror", lambda error: noise.append(str(error)))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or noise.append(request.url))
    page.goto(path.as_uri())
    assert noise == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    return page


def unfolded(page):
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    return page


def words(text):
    return " ".join(text.replace("\N{ZERO WIDTH SPACE}", "").split())


def text_of(path):
    """A page's or a picture's words, for a test that needs no browser."""
    return words(re.sub(r"(?s)<(script|style|title).*?</\1>|<[^>]*>", " ", path.read_text()))


def drawn_words(path):
    return ["".join(text.itertext()) for text in ElementTree.parse(path).iter(f"{SVG}text")]


def legends(svg):
    """Each legend entry's label and colour, in order."""
    groups = list(ElementTree.fromstring(svg).iter(f"{SVG}g"))
    labels, symbols = (
        [g[0] for g in groups if f"role-legend-{part}" in g.get("class", "")] for part in ("label", "symbol")
    )
    return [(label.text, symbol.get("fill")) for label, symbol in zip(labels, symbols, strict=True)]


def tooltips(path):
    return [title.text for title in ElementTree.parse(path).iter(f"{SVG}title")]


def printed(page):
    """The text on each sheet of A4."""
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext on the PATH")
    text = subprocess.check_output(["pdftotext", "-raw", "-", "-"], input=page.pdf(format="A4"))
    return text.decode().split("\f")[:-1]
