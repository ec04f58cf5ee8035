"""What any release has stored opens whole in this one."""

import json
import lzma
from dataclasses import replace
from pathlib import Path

import pytest

import panelsift
from panelsift.base.errors import InputError
from panelsift.experiments.registry import KINDS
from panelsift.prediction import Sample, predict_samples
from panelsift_client import Client
from tests.harness.stack import running_stack
from tests.service.helpers import LABEL, specimen, study

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/panelsift.db.xz"))


def recorded(release):
    return json.loads(lzma.decompress((release / "expected.json.xz").read_bytes()))


def assert_holds(now, then, where):
    """A later release may add fields, and another processor may round differently."""
    if isinstance(then, dict):
        for name, value in then.items():
            assert_holds(now[name], value, f"{where}.{name}")
    elif isinstance(then, list):
        for number, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{where}[{number}]")
    else:
        assert now == (pytest.approx(then) if isinstance(then, float) else then), where


def assert_samples_stay_used(stack, answers):
    """A stored model knows its samples when they are rounded, and a stored search's choice is remembered."""
    model_id = next(path for path in answers if path.endswith("/export")).split("/")[1]
    rounded = replace(study(), values=study().values.round(-1), samples=[f"new{name}" for name in study().samples])
    common = {"dataset_id": stack.upload(rounded), "label": LABEL}
    evaluation = {"kind": "model_evaluation", "model_id": model_id, **common}
    assert stack.http.post("/v1/experiments", json=evaluation).json()["code"] == "development_samples"
    named = {"candidates": {"features": answers[f"models/{model_id}"]["features"]}, "panel_size": 2}
    search = {"kind": "panel_search", **common, "dataset_id": stack.upload(study()), **named}
    assert stack.http.post("/v1/experiments", json=search).json()["code"] == "features_chosen_on_these_samples"


def test_the_latest_database_has_every_kind_and_outcome():
    results = [answer for path, answer in recorded(RELEASES[-1])["answers"].items() if path.endswith("/result")]
    assert {result["kind"] for result in results} == set(KINDS)
    assert {result.get("outcome") for result in results} >= {"classes", "survival", "continuous"}


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_a_stored_database_opens_whole(release, tmp_path):
    expected = recorded(release)
    (tmp_path / "panelsift.db").write_bytes(lzma.decompress((release / "panelsift.db.xz").read_bytes()))
    with running_stack("embedded", data_dir=tmp_path) as stack:
        for path, answer in expected["answers"].items():
            assert_holds(stack.http.get(f"/v1/{path}").json(), answer, path)
            if path.endswith("/result"):
                assert stack.http.get(f"/v1/{path.replace('/result', '/report')}").status_code == 200
        client = Client(stack.url, stack.key)
        for model, predictions in expected["predictions"].items():
            assert_holds(client.predict(model, {"S1": specimen() | {"sex": "f"}}), predictions, model)

        assert_samples_stay_used(stack, expected["answers"])

        resumed = stack.result(expected["unfinished"])
        fresh = panelsift.run(client.experiment(expected["unfinished"])["spec"], study()).result
        assert_holds(resumed["estimate"], fresh.estimate.model_dump(mode="json"), "the resumed search")


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_exported_models_keep_their_hash_and_their_test_vectors(release):
    answers = recorded(release)["answers"]
    for path in (path for path in answers if path.endswith("/export")):
        model = panelsift.Model.model_validate(answers[path])
        assert model.sha256 == answers[path.removesuffix("/export")]["sha256"]
        if model.classes:
            with pytest.raises(InputError, match="helped to make the model"):
                panelsift.run({"kind": "model_evaluation", "label": LABEL}, study(), model=model)
        for vector in model.test_vectors:
            sample = Sample(id="vector", values=dict(zip(model.input_features, vector.values, strict=True)))
            [prediction] = predict_samples(model, [sample])
            numbers = [value for value in (prediction.risk, prediction.score) if value is not None]
            assert (list(prediction.probabilities.values()) or numbers) == pytest.approx(vector.probabilities)
