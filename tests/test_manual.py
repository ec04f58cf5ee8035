import json
import re
from pathlib import Path

import pytest

from panelsift.experiments.engine import parse_spec
from tests.service.helpers import documented_code

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_library_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(documented_code("reference/library.md", "python"), names)
    assert names["model"].features == names["search"].result.best[0].features


@pytest.mark.parametrize("page", ["reference/panel-search.md", "reference/models.md"])
def test_the_specs_shown_are_valid(page):
    specs = re.split(r"\n\n", documented_code(page, "json"))
    assert {parse_spec(json.loads(spec)).kind for spec in specs} <= {"panel_search", "model_evaluation"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if str(page.relative_to(ROOT)) not in PAGES[0].read_text()] == []
