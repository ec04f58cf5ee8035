import json
import re
from pathlib import Path

import polars as pl
import pytest

from panelsift.experiments.engine import parse_spec
from panelsift.simulation import simulate_study
from tests.service.helpers import documented_code

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [page.relative_to(DOCS).as_posix() for page in sorted(DOCS.glob("*/*.md"))]
LINKING = [ROOT / "README.md", ROOT / "CHANGELOG.md", *DOCS.rglob("*.md")]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def links(page):
    """Each as its file and its anchor."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / target).resolve() if target else page, anchor) for target, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def source_of(*patterns):
    return "\n".join(file.read_text() for pattern in patterns for file in ROOT.glob(pattern))


def test_links_lead_to_their_pages_and_headings():
    broken = [
        (page.name, target.name, anchor)
        for page in LINKING
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_index_lists_every_page_and_every_picture_is_shown():
    assert {DOCS / page for page in PAGES} == {target for target, _ in links(DOCS / "README.md")}
    assert set(DOCS.glob("images/*")) <= {target for page in LINKING for target, _ in links(page)}


def test_the_guide_names_controls_as_the_screen_does():
    screens = source_of("api/panelsift_api/console/**/*.html", "api/panelsift_api/console/**/*.py")
    screens += source_of("core/panelsift/reports/**/*.py", "core/panelsift/reports/**/*.html")
    for page in DOCS.glob("guide/*.md"):
        # Bold that opens a list's item, or is a sentence, is only stressed.
        bold = [" ".join(words.split()) for words in re.findall(r"\*\*(.+?)\*\*", prose(page), re.DOTALL)]
        stressed = re.findall(r"^- \*\*(.+?)\*\*", prose(page), re.MULTILINE)
        labels = [words for words in bold if words not in stressed and not words.endswith(".")]
        assert [label for label in labels if label not in screens] == [], page.name


def test_every_example_has_a_test():
    tests = source_of("tests/**/test_*.py")
    runners = {"python": "documented_code|run_page", "bash": "run_documented_shell"}
    untested = [
        (page, language)
        for page in PAGES
        for language, runner in runners.items()
        if documented_code(page, language) and not re.search(rf'({runner})\("{page}"', tests)
    ]
    assert untested == []


@pytest.mark.parametrize("page", [page for page in PAGES if '{"kind"' in documented_code(page, "json")])
def test_the_specs_shown_are_valid(page):
    for spec in re.split(r"\n+(?=\{)", documented_code(page, "json")):
        assert parse_spec(json.loads(spec)).kind in spec


def test_the_library_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(documented_code("reference/library.md", "python"), names := {})
    assert names["model"].features == names["search"].result.best[0].features


def test_the_examples_of_reading_and_auditing_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = simulate_study({"A": 20}, n_features=20)
    sheet = pl.DataFrame({"sample": study.samples, "diagnosis": study.annotations["diagnosis"]})
    sheet = sheet.with_columns(patient=pl.Series(f"P{row // 4}-{row % 2}" for row in range(20)))
    sheet.write_excel("patients.xlsx")
    sheet.hstack(pl.DataFrame(study.values, study.features, orient="row")).write_csv("plasma.csv")
    export = pl.DataFrame(study.values.T, [f"LFQ intensity {sample}" for sample in study.samples], orient="row")
    export.insert_column(0, pl.Series("Protein IDs", study.features)).write_csv("proteinGroups.txt", separator="\t")

    exec(documented_code("reference/formats.md", "python"), names := {})
    assert (names["dataset"].features, names["dataset"].subject) == (study.features, "patient")
    exec(documented_code("reference/study-design.md", "python"), names)
    assert (names["audit"].n_samples, names["audit"].n_subjects) == (20, 10)
