"""What a project has learned from some samples cannot be put to the test on them again."""

import numpy as np
import pytest

from tests.service.helpers import Project, body

LABEL = {"column": "diagnosis", "positive": "case"}
SEARCH = {"kind": "panel_search", "label": LABEL, "candidates": {"count": 8}, "panel_size": 3}
FEATURES = [f"P{column:03}" for column in range(150)]
N = 60


def people(seed):
    return np.exp2(4 + np.random.default_rng(seed).normal(size=(N, len(FEATURES))))


def upload(project, values, features=FEATURES, prefix="S", rows=range(N)):
    columns = [FEATURES.index(name) for name in features]
    table = [[f"{prefix}{row}", ("case", "control")[row % 2], *values[row, columns]] for row in rows]
    return body(project.upload([["sample", "diagnosis", *features], *table]), 201)["id"]


def submit(project, spec, dataset_id, **changes):
    return project.http.post("/v1/experiments", json={**spec, "dataset_id": dataset_id, **changes})


def refused(answer):
    return body(answer, 422)["code"]


@pytest.fixture(scope="module")
def searched(embedded):
    """A project that has searched noise, with the dataset, the best panel and the features that it passed over."""
    project = Project(embedded)
    dataset_id = upload(project, people(0))
    project.experiment_id = project.finish(SEARCH | {"dataset_id": dataset_id})
    result = project.client.result(project.experiment_id)
    others = sorted(set(FEATURES) - {item["feature"] for item in result["candidates"]})
    return project, dataset_id, result["best"][0]["features"], others


def test_a_model_is_not_evaluated_on_its_own_samples_in_any_form(searched):
    project, _, panel, _ = searched
    evaluation = {"kind": "model_evaluation", "model_id": project.model_id, "label": LABEL}
    for again in (
        upload(project, people(0).round(2), prefix="new"),
        upload(project, people(0).round(3), panel, "new", range(12)),
    ):
        assert refused(submit(project, evaluation, again)) == "development_samples"
    later_visit = upload(project, people(0) * people(1) ** 1.2)
    assert refused(submit(project, evaluation, later_visit)) == "development_subjects"
    assert submit(project, evaluation, later_visit, independent_samples=True).status_code == 202

    # New people, numbered alike. When they come again, rounded and cut, that is a second look.
    first = project.finish(evaluation | {"dataset_id": upload(project, people(2))})
    second = project.finish(evaluation | {"dataset_id": upload(project, people(2).round(2), panel, "new")})
    results = [project.client.result(experiment_id) for experiment_id in (first, second)]
    assert [result["test_looks"] for result in results] == [1, 2]
    assert "development_subjects" not in [warning["code"] for warning in results[0]["warnings"]]


def test_a_model_is_not_updated_on_its_own_people_under_another_assays_names(searched):
    project, _, panel, others = searched
    update = {"kind": "model_update", "model_id": project.model_id, "label": LABEL, "update": "weights"}
    columns = [FEATURES.index(name) for name in panel]

    def assayed(values, names):
        table = [[f"S{row}", ("case", "control")[row % 2], *values[row, columns] / 400] for row in range(N)]
        dataset_id = body(project.upload([["sample", "diagnosis", *names], *table]), 201)["id"]
        return submit(project, update, dataset_id, rename=dict(zip(panel, names, strict=True)))

    for names in ([f"ELISA{number}" for number in range(3)], others[:3]):
        assert refused(assayed(people(0) * people(3) ** 0.2, names)) == "development_subjects"
        assert assayed(people(4), names).status_code == 202


def test_features_that_were_chosen_on_these_samples_get_no_estimate_on_them(searched):
    project, dataset_id, panel, others = searched
    fractions = {"fractions": {"train": 0.6, "test": 0.4}}
    for field, changes in [
        ("candidates.features", {"candidates": {"features": panel}}),
        ("candidates.features", {"candidates": {"features": panel}, "split": fractions}),
        ("candidates.among", {"candidates": {"among": [*panel, *others[:9]]}}),
        ("required_features", {"required_features": panel[:1]}),
        ("exclude_features", {"exclude_features": others}),
    ]:
        problem = body(submit(project, SEARCH, dataset_id, **changes), 422)
        assert (problem["code"], problem["field"]) == ("features_chosen_on_these_samples", field)
        assert "prespecified" in problem["detail"]
        assert submit(project, SEARCH, dataset_id, **changes, prespecified=True).status_code == 202
    for kept in (panel, sorted(set(FEATURES) - set(others[10:]))):
        cut = upload(project, people(0).round(3), kept, "new")
        assert refused(submit(project, SEARCH, cut)) == "features_chosen_on_these_samples"


def test_other_features_other_samples_and_other_projects_are_free(searched):
    project, dataset_id, panel, others = searched
    stranger = Project(project.stack)
    for owner, data, changes in [
        (project, dataset_id, {}),
        (project, dataset_id, {"exclude_features": panel}),
        (project, dataset_id, {"candidates": {"features": others[-5:]}}),
        (project, upload(project, people(3)), {"candidates": {"features": panel}}),
        (stranger, upload(stranger, people(0)), {"candidates": {"features": panel}}),
    ]:
        assert submit(owner, SEARCH, data, **changes).status_code == 202


@pytest.mark.parametrize(
    ("spec", "route"),
    [
        ({"kind": "differential"}, "top"),
        ({"kind": "cross_validation", "feature_counts": [5], "resampling": {"repeats": 10}}, "features"),
    ],
)
def test_a_choice_is_remembered_after_its_experiment_and_dataset_are_deleted(embedded, spec, route):
    project = Project(embedded)
    dataset_id = upload(project, people(0))
    experiment_id = project.finish(spec | {"label": LABEL, "dataset_id": dataset_id})
    named = {"features": [row["feature"] for row in project.client.result(experiment_id)[route][:4]]}
    for path in (f"/v1/experiments/{experiment_id}", f"/v1/datasets/{dataset_id}"):
        assert project.http.delete(path).status_code == 204
    again = upload(project, people(0).round(4), prefix="new")
    assert refused(submit(project, SEARCH, again, candidates=named)) == "features_chosen_on_these_samples"
