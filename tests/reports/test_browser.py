from pathlib import Path

import pytest

from panelsift.reports import render_assay_sheet, render_figure, render_report
from tests.reports.experiments import (
    CLINICAL_SPECS,
    DATASET_NAME,
    DOLLARS,
    GROUP,
    ILL,
    MARKUP,
    QUOTES,
    SPECS,
    WELL,
    experiment,
)

# The texts of each figure that stick out of it, or that run into another. Boxes have slack above and below letters.
MISPLACED_TEXTS = """() => [...document.querySelectorAll("figure svg")].flatMap(svg => {
    const frame = svg.getBoundingClientRect();
    const texts = [...svg.querySelectorAll("text")].map(text => [text.textContent, text.getBoundingClientRect()]);
    const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2;
    const outside = box => box.left < frame.left - 1 || box.right > frame.right + 1
        || box.top < frame.top - 1 || box.bottom > frame.bottom + 1;
    return texts
        .filter(([, box], index) => outside(box) || texts.slice(0, index).some(([, other]) => overlap(box, other)))
        .map(([text]) => `${svg.closest("figure").id}: ${text}`);
})"""


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report from a file, and afterwards insists that the page asked for nothing and logged nothing."""
    page, file, events = browser.new_page(offline=True), tmp_path / "report.html", []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda happened: events.append(str(happened)))
    page.on("request", lambda request: events.append(request.url))

    def open_report(name, render=render_report):
        file.write_text(render(experiment(name)), encoding="utf-8")
        page.goto(file.as_uri())
        return page

    yield open_report
    page.close()
    assert events == [file.as_uri()]


# The other clinical reports are made of the same blocks as these.
CLINICAL = ["sites", "survival", "number", "grid by site", "sites update"]


@pytest.mark.parametrize("name", [*(name for name in SPECS if name not in CLINICAL_SPECS), *CLINICAL])
def test_a_report_stands_alone_and_fits_every_width(opened, name):
    page = opened(name)
    assert DATASET_NAME in page.inner_text(".masthead")
    assert page.locator("script, img, i, h1 *, td b, th b, p b:not(.masthead b)").count() == 0
    assert page.locator("figure svg").count() == page.locator("figure a[download]").count() > 0
    assert page.evaluate(MISPLACED_TEXTS) == []
    for media, width in (("screen", 1280), ("screen", 360), ("print", 670)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width, (media, width)


def test_an_assay_sheet_fits_a_phone_and_its_workbook_downloads(opened):
    page = opened("sites", lambda search: render_assay_sheet(search.models[0], DATASET_NAME))
    assert page.locator("script, img, h1 *, td b").count() == 0
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    with page.expect_download() as download:
        page.click("text=Download as a workbook")
    assert download.value.suggested_filename == "panel.xlsx"


def test_names_stay_text_and_figures_download(opened):
    page = opened("search")
    assert f"tells {ILL} from {WELL}" in page.inner_text("h1")
    assert page.title().startswith(QUOTES)
    assert all(name in page.inner_text(".markers") for name in (MARKUP, DOLLARS, QUOTES, GROUP))
    assert {MARKUP, DOLLARS, QUOTES} <= set(page.locator("#stability text").all_text_contents())
    with page.expect_download() as download:
        page.click("#roc a")
    assert download.value.suggested_filename == "roc.svg"
    assert Path(download.value.path()).read_text(encoding="utf-8") == render_figure(experiment("search"), "roc")
