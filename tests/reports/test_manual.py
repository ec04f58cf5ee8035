from pathlib import Path

from tests.service.helpers import documented_code

# As the manual of release 0.1.0 had it.
RELEASED = """
import panelsift
from panelsift.simulation import simulate_study
from panelsift_api.reports import Experiment, render_figure, render_report

finished = panelsift.run({"kind": "differential", "label": {"column": "diagnosis"}}, simulate_study())
experiment = Experiment(**vars(finished), dataset_name="Simulated study")
report, volcano = render_report(experiment), render_figure(experiment, "volcano")
"""


def test_the_manuals_example_writes_its_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(documented_code("reference/reports.md", "python"), {})
    for name, words in {"report.html": "Forest plot", "roc.svg": "Sensitivity", "assay.html": "TANH"}.items():
        assert words in Path(name).read_text(encoding="utf-8")


def test_the_released_example_still_runs():
    exec(RELEASED, made := {})
    assert "Simulated study" in made["report"] and made["volcano"] in made["report"]
