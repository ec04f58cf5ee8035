"""A scientist's way through the console, in Chromium."""

import csv
import io
import json
import zipfile

import pytest
from playwright.sync_api import expect

from panelsift.experiments.registry import KINDS
from tests.console.visitor import DIAGNOSIS, FILE, ILL, LABEL, MARKERS, SITE, STAGE, WELL, marked, marked_project, rows
from tests.service.helpers import Project, body

OUTCOME = {"label.column": DIAGNOSIS, "label.positive": ILL}
STAGES = [marked(stage) for stage in ("none", "early", "late")]


@pytest.fixture
def project(service):
    return marked_project(service)


def test_the_simulated_study_is_searched_by_keyboard_alone(visit, service):
    user = visit(Project(service).key)
    keyboard = user.page.keyboard

    def tab_to(target):
        for _ in range(60):
            keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"Tab never reaches {target}")

    def use(role, name):
        tab_to(user.page.get_by_role(role, name=name, exact=True).first)
        with user.page.expect_navigation():
            keyboard.press("Enter")
        user.settle()

    use("button", "Try the simulated study")
    use("link", "Search for a panel")
    for label, typed in [("Outcome", "d"), ("Class to detect", "c")]:
        tab_to(user.page.get_by_label(label, exact=True))
        keyboard.type(typed)
        user.settle()
    use("button", "Start")
    user.page.wait_for_selector(".tabs")
    use("link", "Choose a panel")
    use("link", "Skip to the panels")
    use("button", "Lock panel 1")
    assert sorted(user.page.locator(".markers li").all_inner_texts()) == [f"MARKER{number}" for number in range(1, 6)]


def test_a_file_and_its_sheet_are_read_shown_and_corrected(visit, service):
    project, table = Project(service), rows()
    user = visit(project.key)
    user.choose_file([[row[0], *row[7:]] for row in table])
    user.choose_file([row[:7] for row in table], "sheet.csv", "samples")
    user.press("Upload")
    expect(user.page.locator("h1")).to_have_text(FILE)
    user.settle()
    assert user.page.locator(".stats dd").all_inner_texts()[0].startswith("90")
    first_row = user.page.locator(".preview tbody tr").first.locator("th, td").all_inner_texts()
    assert first_row[:4] == [*table[1][:3], f"{table[1][7]:,.0f}"]

    first = user.shown_id
    user.enter({"annotations": [MARKERS[0]], "drop_samples": [table[1][0]]})
    user.press("Read again")
    expect(user.page.get_by_role("heading", name="Set aside")).to_be_visible()
    [dataset] = project.get("/v1/datasets")["items"]
    assert first != dataset["id"] == user.shown_id
    assert (dataset["name"], dataset["n_samples"], dataset["n_features"]) == (FILE, 89, 19)
    assert {DIAGNOSIS, MARKERS[0]} <= set(dataset["annotations"])
    assert user.field("drop_samples").locator(".chip").inner_text().strip() == table[1][0]
    assert len(user.download("values").splitlines()) == 90

    user.page.go_back()
    with user.refused(404):
        expect(user.page.locator("h1")).to_have_text("Not found")
        assert user.open("/nowhere").status == 404 and "no page at this address" in user.text
    user.open(f"/datasets/{dataset['id']}")
    user.follow("Delete", "button")
    assert project.get("/v1/datasets")["total"] == 0


def test_a_sheet_is_joined_by_a_pattern_and_the_header_and_summary_corrected(visit, service):
    project = Project(service)
    user, runs = visit(project.key), [f"{number}_Slot{number}" for number in range(1, 7)]
    table = [["ProteinName", "PeptideSequence", "PrecursorCharge", "Run", "Intensity"]]
    table += [
        [protein, f"{protein}PEP{'K' * peptide}", 2, run, 2 ** (10 + peptide + number)]
        for protein in "AC"
        for peptide in range(3)
        for number, run in enumerate(runs)
    ]
    user.choose_file([["Exported on Monday"], *table])
    user.choose_file([["id", "group"], *([number, "ab"[number % 2]] for number in range(1, 7))], "sheet.csv", "samples")
    with user.refused(422):
        user.press("Upload")
        expect(user.field("sample_sheet_id").get_by_role("alert")).to_contain_text("{id}_")
    options = {"sample_sheet_pattern": "{id}_Slot*"}
    user.enter(options)
    user.press("Upload")
    expect(user.page.locator("h1")).to_have_text(FILE)
    user.settle()
    first, corrections = user.shown_id, {"summary": "median", "header_row": 2}
    user.enter(corrections)
    user.press("Read again")
    user.page.wait_for_url(lambda url: first not in url)
    [dataset] = project.get("/v1/datasets")["items"]
    assert (options | corrections).items() <= dataset["source"]["options"].items()
    assert (dataset["details"]["values"]["summary"], dataset["annotations"]["group"]["n_levels"]) == ("median", 2)


def test_a_broken_file_is_refused_with_its_cause_and_can_be_mended(visit, service):
    project, table = Project(service), rows()
    user = visit(project.key)
    user.press("Upload")
    expect(user.page.get_by_role("alert")).to_contain_text("Measurements")
    with user.refused(422):
        user.choose_file(b"\x89PNG\r\n\x1a\n\0\0\0\0")
        user.press("Upload")
        detail = project.http.post("/v1/datasets", files={"file": (FILE, b"\x89PNG\r\n\x1a\n\0\0\0\0")}).json()[
            "detail"
        ]
        expect(user.page.get_by_role("alert").first).to_contain_text(detail.partition("`")[0])
        user.choose_file(table)
        user.enter({"encoding": marked("klingon")})
        user.press("Upload")
        expect(user.field("encoding").get_by_role("alert")).to_contain_text("text encoding")
        expect(user.field("encoding").locator("input")).to_be_focused()
    assert project.get("/v1/datasets")["total"] == 0
    user.enter({"encoding": ""})
    user.press("Upload")
    expect(user.page.locator("h1")).to_have_text(FILE)


def test_a_file_that_fails_on_a_worker_says_why_and_is_replaced(visit, service):
    project, archive = Project(service), io.BytesIO()
    with zipfile.ZipFile(archive, "w") as spectra:
        for name in ("a.mzML", "b.mzML"):
            spectra.writestr(name, '<?xml version="1.0"?><mzML><run><spectrumList')
    user = visit(project.key)
    user.choose_file(archive.getvalue(), "spectra.zip")
    user.press("Upload")
    expect(user.page.locator("main > .refusal")).to_contain_text("could not be read")
    [dataset] = project.get("/v1/datasets")["items"]
    assert dataset["error"] in user.text
    user.choose_file(rows())
    user.press("Read again")
    expect(user.page.locator(".preview")).to_be_visible()
    assert [dataset["status"] for dataset in project.get("/v1/datasets")["items"]] == ["ready"]


def test_the_audit_colours_the_samples_by_any_column(visit, project):
    user = visit(project.key)
    user.open(f"/datasets/{project.dataset_id}/audit")
    user.page.get_by_label("Outcome", exact=True).select_option(DIAGNOSIS)
    user.settle()
    expect(user.page.locator(".legend li")).to_have_text([f"{ILL} (45)", f"{WELL} (45)"])
    user.page.get_by_label("Colour by").select_option(label=SITE)
    expect(user.page.locator(".legend li")).to_have_text([f"{marked(site)} (30)" for site in "ABC"])
    second_site = user.page.locator("circle.hue1 title").all_text_contents()
    assert set(second_site) == {row[0] for row in rows() if row[2] == marked("B")}
    user.page.get_by_label("Colour by").select_option(label="age")
    youngest = min(rows()[1:], key=lambda row: row[4])
    assert youngest[0] in user.page.locator("circle.shade0 title").all_text_contents()
    user.follow("Search for a panel")
    assert user.spec["label"] == {"column": DIAGNOSIS}


@pytest.mark.parametrize(
    ("choices", "parameters", "outcome"),
    [
        (
            {"Follow-up time": "months", "Event": "status", "Value for an event": "dead"},
            {"time": "months", "event": "status", "event_value": "dead"},
            {"type": "survival", "time": "months", "event": "status", "event_value": ["dead"]},
        ),
        ({"Outcome": "months"}, {"number": "months"}, {"type": "continuous", "column": "months"}),
    ],
    ids=["survival", "continuous"],
)
def test_the_audit_takes_other_outcomes_and_hands_them_on(visit, project, choices, parameters, outcome):
    user, path = visit(project.key), f"/datasets/{project.dataset_id}/audit"
    user.open(f"{path}?label=status")
    for label, value in {"Kind of outcome": outcome["type"], **choices}.items():
        user.page.get_by_label(label, exact=True).select_option(value)
        user.settle()
    audit = project.get(f"/v1{path}", **parameters)
    assert audit != project.get(f"/v1{path}")
    assert json.loads(user.download("Download every figure of the audit")) == audit
    with user.refused(422):
        user.follow("Search for a panel")
    assert user.spec["outcome"] == outcome


def test_a_refusal_stands_beside_its_field_and_the_spec_shown_is_the_spec_run(visit, project):
    user = visit(project.key)
    user.open(f"/datasets/{project.dataset_id}/ask")
    user.enter(OUTCOME)
    with user.refused(422):
        user.enter({"candidates.count": "many"})
        expect(user.field("candidates.count").get_by_role("alert")).to_contain_text("integer")
        user.press("Start")
        expect(user.field("candidates.count").locator("input")).to_be_focused()
    sites = [marked(site) for site in "ABC"]
    user.enter({"candidates.count": 8, "panel_size": "2, 3", "exclude_features": [MARKERS[0]]})
    assert user.page.get_by_role("alert").count() == 0
    with user.refused(422):
        user.enter({"split.column": SITE, "split.train": sites[:2], "split.test": sites[2:]})
    user.enter({"classifier.name": "lda", "classifier.shrinkage": 0.2, "where.status": ["dead"]})
    spec = {
        "kind": "panel_search",
        "dataset_id": project.dataset_id,
        "name": f"Panel search for {DIAGNOSIS}",
        "label": LABEL,
        "panel_size": [2, 3],
        "candidates": {"count": 8},
        "exclude_features": [MARKERS[0]],
        "split": {"column": SITE, "train": sites[:2], "test": sites[2:]},
        "classifier": {"name": "lda", "shrinkage": 0.2},
        "where": {"status": ["dead"]},
    }
    assert user.spec == spec
    plan = project.post("/v1/experiments?dry_run=true", spec, 200)
    assert f"{plan['n_fits']:,} model fits" in user.page.inner_text("[data-cost]")
    assert project.get(f"/v1/experiments/{user.start()}")["spec"] == plan["spec"]

    user.follow("Change and run again")
    assert project.post("/v1/experiments?dry_run=true", user.spec, 200)["spec"] == plan["spec"]


def test_classes_are_joined_or_left_out_and_names_are_pasted(visit, project):
    user = visit(project.key)
    user.open(f"/datasets/{project.dataset_id}/ask?kind=differential")
    user.enter({"label.column": STAGE})
    early, late, _ = user.unfold("label.classes").locator("input").all()
    for level in (early, late):
        level.fill("ill")
        level.blur()
        user.settle()
    user.enter({"label.positive": "ill"})
    assert user.spec["label"]["classes"] == {"ill": STAGES[1:], STAGES[0]: STAGES[:1]}
    user.enter(OUTCOME)
    assert user.spec["label"] == LABEL

    adder = user.unfold("exclude_features").locator("[data-adds]")
    adder.fill("rker2")
    expect(user.field("exclude_features").locator("datalist option")).to_have_attribute("value", MARKERS[1])
    adder.fill("")
    user.page.context.grant_permissions(["clipboard-write"])
    user.page.evaluate("text => navigator.clipboard.writeText(text)", "\r\n".join(MARKERS[:3]) + "\r\n")
    adder.press("Control+V")
    user.field("exclude_features").get_by_role("checkbox").nth(1).uncheck()
    user.settle()
    assert user.spec["exclude_features"] == [MARKERS[0], MARKERS[2]]


def forms(project):
    """What to enter for each kind."""
    few = {"resampling.repeats": 3}
    stages = {}
    for number, sides in enumerate([(STAGES[:1], STAGES[1:]), (STAGES[1:2], STAGES[2:])]):
        stages |= {f"stages.{number}.between.{side}": classes for side, classes in enumerate(sides)}
        stages[f"stages.{number}.n_features"] = 3
    return {
        "panel_search": {**OUTCOME, "panel_size": 2},
        "differential": OUTCOME,
        "cross_validation": {**OUTCOME, "classifiers": [{"name": "lda"}], "feature_counts": "2, 4", **few},
        "cascade": {"label.column": STAGE, **few, **stages},
        "permutation_test": {"experiment_id": project.experiment_id, "permutations": 3},
        "enrichment": {"experiment_id": project.experiment_id, "gene_sets_id": project.gene_sets_id},
        "model_evaluation": {"model_id": project.model_id, **OUTCOME},
        "model_update": {"model_id": project.model_id, **OUTCOME, "update": "weights"},
    }


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_starts_reports_and_can_be_run_again(visit, project, kind):
    entries, user = forms(project)[kind], visit(project.key)
    user.open(f"/datasets/{project.add_dataset(1) if 'model_id' in entries else project.dataset_id}/ask?kind={kind}")
    with user.refused(422):  # a half-filled form may be
        user.enter(entries)
    spec = project.get(f"/v1/experiments/{user.start()}")["spec"]
    assert spec["kind"] == kind
    user.follow("Downloads")
    assert json.loads(user.download("The whole result"))["kind"] == kind
    user.follow("Change and run again")
    assert project.post("/v1/experiments?dry_run=true", user.spec, 200)["spec"] == spec
    if kind in ("cross_validation", "cascade", "model_update"):
        user.page.go_back()
        user.page.locator(".tabs a").nth(1).click()
        user.page.get_by_role("button", name="Lock").last.click()
        user.page.wait_for_url("**/models/*")
        assert project.get(f"/v1/models/{user.shown_id}")["cell"] == (1 if kind == "cross_validation" else None)


def test_a_long_search_shows_progress_is_cancelled_and_is_found_again(visit, project):
    user = visit(project.key)
    slow = {"kind": "permutation_test", "experiment_id": project.experiment_id, "permutations": 100_000}
    experiment_id = project.post("/v1/experiments", slow | {"name": marked("endless")}, 202)["id"]
    user.page.goto(f"/experiments/{experiment_id}")
    first = user.page.locator("progress").get_attribute("value")
    expect(user.page.locator("progress")).not_to_have_attribute("value", first)
    user.follow("Cancel", "button")
    assert "was cancelled" in user.text
    assert project.get(f"/v1/experiments/{experiment_id}")["status"] == "cancelled"

    user.follow("Experiments")
    user.page.get_by_role("searchbox").fill("ENDLESS <kbd>")
    expect(user.page.locator("tbody th a")).to_have_text([marked("endless")])
    user.page.get_by_label("Every status").select_option("succeeded")
    expect(user.page.locator(".pages")).to_have_text("0 found")


def test_panels_are_filtered_locked_and_used_on_new_samples(visit, project):
    user, path = visit(project.key), f"/v1/experiments/{project.experiment_id}/panels"
    user.open(f"/experiments/{project.experiment_id}/panels")
    best, second = (panel["features"] for panel in project.get(path, limit=2)["items"])
    keep, avoid = min(set(second) - set(best)), min(set(best) - set(second))
    user.page.get_by_label(f"Keep {keep}").check()
    user.page.get_by_label(f"Avoid {avoid}").check()
    ranks = [str(panel["rank"]) for panel in project.get(path, contains=keep, excludes=avoid)["items"]]
    expect(user.page.locator("#found tbody th")).to_have_text(ranks)
    assert [row["rank"] for row in csv.DictReader(io.StringIO(user.download("Download these panels")))] == ranks

    user.follow("Lock panel 2", "button")
    model_id = user.shown_id
    assert json.loads(user.download("Export"))["features"] == second

    table = rows(seed=2)
    lacking = table[0].index(keep)
    with user.refused(422):
        user.choose_file([row[:lacking] + row[lacking + 1 :] for row in table])
        user.press("Upload and score")
        expect(user.page.get_by_role("alert")).to_contain_text(keep.partition("'")[0])
    user.choose_file(table)
    user.press("Upload and score")
    expect(user.page.locator("#found tbody tr")).to_have_count(90)
    user.settle()
    dataset_id = user.page.url.rpartition("=")[2]
    predictions = project.post(f"/v1/models/{model_id}/predictions", {"dataset_id": dataset_id}, 200)["items"]
    assert user.page.locator("#found td.number").all_inner_texts() == [f"{row['score']:.3f}" for row in predictions]
    downloaded = csv.DictReader(io.StringIO(user.download("Download the scores", "button")))
    assert [row["class"] for row in downloaded] == [row["class"] for row in predictions]

    user.follow("Evaluate against known outcomes")
    assert user.spec["label"] == LABEL
    spec = project.get(f"/v1/experiments/{user.start()}")["spec"]
    assert (spec["model_id"], spec["dataset_id"]) == (model_id, dataset_id)
    with user.refused(422):
        user.open(f"/datasets/{project.dataset_id}/ask?kind=model_evaluation&model_id={model_id}")
        expect(user.page.get_by_role("alert")).to_contain_text("helped to make the model")
    with user.refused(409):
        user.open(f"/models/{model_id}")
        user.press("Delete")
        expect(user.page.locator("#notice")).to_contain_text(
            body(project.http.delete(f"/v1/models/{model_id}"), 409)["detail"]
        )


def test_gene_sets_are_uploaded(visit, service):
    user = visit(Project(service).key)
    user.open("/gene-sets")
    user.choose_file(b"PLANTED\tmade up\tMARKER1\tMARKER2\n", FILE)
    user.press("Upload")
    expect(user.page.locator("tbody th")).to_have_text([FILE])


def test_every_page_fits_a_narrow_screen_and_names_its_controls(visit, project):
    user = visit(project.key)
    user.page.set_viewport_size({"width": 360, "height": 700})
    for address in ["/", "/experiments", "/models", "/gene-sets", *project.pages]:
        assert "script-src 'self';" in user.open(address).headers["content-security-policy"]
        user.page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        assert user.page.evaluate("document.documentElement.scrollWidth") <= 360, address
        unnamed = "all => all.filter(one => !one.labels.length && !one.ariaLabel).map(one => one.outerHTML)"
        assert user.page.locator("input:visible, select").evaluate_all(unnamed) == []


def test_a_clinical_design_is_asked_from_the_files_own_columns(visit, project):
    user = visit(project.key)
    user.open(f"/datasets/{project.add_dataset(4)}/ask")
    design = {"covariates": ["age", "status"], "subgroups": ["status"], "panel_size": 2}
    with user.refused(422):
        user.enter(OUTCOME | design | {"nested.by": SITE, "candidates.among": MARKERS[:4]})
    assert (design | {"nested": {"by": SITE}, "candidates": {"among": MARKERS[:4]}}).items() <= user.spec.items()
    path = f"/v1/experiments/{user.start()}"
    user.follow("Choose a panel")
    assert project.get(f"{path}/result")["headline"] in user.text
    user.follow("Lock panel 5", "button")
    fifth = project.get(f"{path}/panels")["items"][4]["features"]
    assert set(user.page.inner_text(".markers").split()) == {*fifth, "age", "status"}


def test_scores_and_the_assay_sheet_download_and_a_baseline_locks(visit, project):
    user, path = visit(project.key), f"/experiments/{project.experiment_id}"
    user.open(f"{path}/files")
    scores = list(csv.DictReader(io.StringIO(user.download("Each sample's held-out score"))))
    assert {row["sample"] for row in scores} == {row[0] for row in rows()[1:]}

    user.follow("Choose a panel")
    user.follow("Lock lasso", "button")
    model_id = user.shown_id
    user.follow("Assay sheet")
    assert user.page.frame_locator("iframe").locator("h1").inner_text()
    with user.page.expect_download() as workbook:
        user.page.frame_locator("iframe").get_by_role("link", name="Download as a workbook").click()
    assert zipfile.is_zipfile(workbook.value.path())
    assert user.download("Download the assay sheet").lstrip().startswith("<!doctype html>")
    user.open(f"{path}/panels")
    expect(user.page.get_by_role("row", name="Lasso").get_by_role("link")).to_have_attribute(
        "href", f"/models/{model_id}"
    )


@pytest.mark.parametrize(
    "outcome",
    [
        {"type": "survival", "time": "months", "event": "status", "event_value": ["dead"]},
        {"type": "continuous", "column": "months"},
    ],
    ids=lambda outcome: outcome["type"],
)
def test_other_outcomes_are_searched_locked_and_scored(visit, project, outcome):
    user = visit(project.key)
    user.open(f"/datasets/{project.dataset_id}/ask?label=status")
    with user.refused(422):
        user.enter({f"outcome.{name}": value for name, value in outcome.items()} | {"panel_size": 2})
    assert (user.spec["outcome"], user.spec.get("label")) == (outcome, None)
    user.start()
    user.follow("Choose a panel")
    user.follow("Lock panel 1", "button")
    model_id, dataset_id = user.shown_id, project.add_dataset(3)
    user.open(f"/models/{model_id}?dataset_id={dataset_id}")
    first = project.post(f"/v1/models/{model_id}/predictions", {"dataset_id": dataset_id}, 200)["items"][0]
    shown = user.page.locator("#found tbody tr").first.locator("td.number").all_inner_texts()
    assert shown == [f"{first[name]:.3f}" for name in ("score", "risk") if first.get(name) is not None]
    user.follow("Evaluate against known outcomes")
    assert outcome.items() <= user.spec["outcome"].items()
    user.start()
