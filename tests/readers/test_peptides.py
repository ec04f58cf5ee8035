"""From peptides to proteins: median polish, fractions, exclusions, TMT plexes, and files that are read apart."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import panelsift
from panelsift.audit.merge import merge_datasets
from panelsift.base.arrays import json_array, json_value
from panelsift.base.errors import InputError
from panelsift.data.dataset import Dataset
from panelsift.prediction import predict_dataset
from panelsift.readers.exports.median_polish import median_polish
from tests.readers.files import codes, dropped, same, text

RUNS = [f"r{number}" for number in range(12)]


def msstats(proteins, runs=RUNS):
    """`proteins` maps a name to its peptides' log2 intensities by run."""
    rows = [
        [protein, f"PEP{number}K", run, None if np.isnan(log) else 2.0**log]
        for protein, peptides in proteins.items()
        for number, logs in enumerate(np.asarray(peptides, dtype=float).tolist())
        for run, log in zip(runs, logs, strict=True)
    ]
    return text([["ProteinName", "PeptideSequence", "Run", "Intensity"], *rows])


@pytest.mark.skipif(shutil.which("Rscript") is None, reason="Needs R")
def test_complete_data_agree_with_medpolish_in_r(load, tmp_path):
    rng = np.random.default_rng(0)
    sizes = [1, 2, 2, 3, 3, 3, 4, 5, 8, 13] * 3
    proteins = {f"G{at}": rng.normal(rng.normal(20, 2, (size, 1)), 1, (size, 12)) for at, size in enumerate(sizes)}
    (tmp_path / "in.csv").write_text(content := msstats(proteins))
    script = """
        d <- read.csv("in.csv")
        for (p in unique(d$ProteinName)) {
            wide <- matrix(log2(d$Intensity[d$ProteinName == p]), nrow = 12)
            fit <- suppressWarnings(medpolish(wide, trace.iter = FALSE))
            cat(sprintf("%.12f", fit$overall + fit$row), "\\n")
        }"""
    lines = subprocess.check_output(["Rscript", "-e", script], cwd=tmp_path, text=True).splitlines()
    dataset = load(content)
    np.testing.assert_allclose(dataset.values.T, np.loadtxt(lines), atol=1e-9)
    assert dataset.summary == "median_polish"


@pytest.mark.parametrize("n_cases", [1, 6, 11])
def test_a_fall_is_a_fall_when_only_the_strong_peptide_is_left(load, n_cases):
    logs = np.array([[24.0], [17], [16]]).repeat(12, axis=1)
    logs[:, :n_cases] = [[22], [np.nan], [np.nan]]
    values = load(msstats({"CRP": logs})).values[:, 0]
    assert values[0] - values[-1] == pytest.approx(-2, abs=1e-3)
    old = load(msstats({"CRP": logs}), summary="median")
    assert (old.values[0, 0] - old.values[-1, 0], old.summary) == (5, "median")


def test_a_change_survives_the_loss_of_the_weakest_quarter():
    rng = np.random.default_rng(1)
    proteins = np.repeat(np.arange(2000), rng.integers(2, 9, 2000))
    is_case = np.arange(40) < 20
    levels = rng.normal(20, 1.5, 2000)[proteins] + rng.normal(0, 2, len(proteins))
    logs = (
        levels[:, None] - is_case + rng.normal(0, 0.3, (2000, 40))[proteins] + rng.normal(0, 0.2, (len(proteins), 40))
    )
    logs[logs < np.quantile(logs, 0.25)] = np.nan
    values = np.ma.masked_invalid(median_polish(logs, proteins, 2000)[0])
    changes = (values[is_case].mean(axis=0) - values[~is_case].mean(axis=0)).compressed()
    assert len(changes) > 1900 and abs(changes.mean() + 1) < 0.1 and (changes > 0).mean() < 0.01


def test_a_protein_does_not_depend_on_the_others_or_on_the_order(load):
    rng = np.random.default_rng(2)
    proteins = {name: np.where(rng.random((3, 12)) < 0.3, np.nan, rng.normal(20, 2, (3, 12))) for name in "ABC"}
    header, *rows = msstats(proteins).splitlines()
    shuffled = load("\n".join([header, *rng.permutation(rows)]))
    values = shuffled.numbers("B")[[shuffled.samples.index(run) for run in RUNS]]
    np.testing.assert_allclose(values, load(msstats({"B": proteins["B"]})).values[:, 0], atol=1e-6)


FRAGMENTS = """R.FileName,PG.ProteinGroups,EG.PrecursorId,F.FrgIon,F.ExcludedFromQuantification,F.PeakArea
a,P02741,ESDK.2,y3,False,8
a,P02741,ESDK.2,y4,True,1024
a,P02741,ESDK.2,y5,True,1024
"""


@pytest.mark.parametrize(
    "header",
    [FRAGMENTS.split()[0], "Run,ProteinName,PeptideSequence,FragmentIon,F.ExcludedFromQuantification,Intensity"],
)
def test_excluded_fragments_are_left_out(load, header):
    content = FRAGMENTS.replace(FRAGMENTS.split()[0], header)
    assert (load(content).values.tolist(), dropped(load(content))) == ([[3]], {"excluded from quantification": 2})
    assert load(content, summary="median").values.tolist() == [[10]]


def test_a_chosen_quantity_is_summarised_at_its_own_level(load):
    content = "Run,Protein.Group,Precursor.Id,PG.MaxLFQ,Precursor.Normalised\n"
    content += "a,P02741,AK2,7,1024\na,P02741,CK2,7,64\nb,P02741,AK2,9,512\n"
    assert load(content).details["columns"]["other_quantities"] == ["Precursor.Normalised"]
    np.testing.assert_allclose(load(content, quantity="Precursor.Normalised").values, [[8], [7]], atol=1e-3)


def fractions(*runs):
    rows = [
        [protein, "AK", "ill", person, run, fraction, area]
        for run, person, fraction, area in runs
        for protein in (["CRP", "HP"][fraction - 1],)
    ]
    return text(
        [["ProteinName", "PeptideSequence", "Condition", "BioReplicate", "Run", "Fraction", "Intensity"], *rows]
    )


def test_fractions_are_joined(load):
    content = fractions((1, "p1", 1, 64), (2, "p1", 2, 128), (3, "p2", 1, 256), (4, "p2", 2, 512))
    same(load(content), ["p1", "p2"], ["CRP", "HP"], [[6, 7], [8, 9]])
    assert load(content, summary="median").samples == ["1", "2", "3", "4"]


def test_repeated_injections_stay_apart(load):
    twice = fractions((1, "p1", 1, 64), (2, "p1", 2, 128), (9, "p1", 1, 256), (10, "p1", 2, 512))
    same(load(twice), ["p1_1", "p1_2"], ["CRP", "HP"], [[6, 7], [8, 9]])
    assert load(fractions((1, "p1", 1, 64), (2, "p1", 1, 128))).samples == ["1", "2"]


def tmt(*plexes, reference="Norm"):
    """Each plex is its run, its mixture, its peptide and its gain. Cases are twice the pool."""
    channels = [("126", reference, 1), ("127N", "case", 2), ("127C", "control", 1), ("128N", "Empty", 0.01)]
    rows = [
        ["CRP", peptide, mixture, 1, run, channel, condition, f"{condition}{mixture}", gain * level]
        for run, mixture, peptide, gain in plexes
        for channel, condition, level in channels
    ]
    header = "ProteinName PeptideSequence Mixture TechRepMixture Run Channel Condition BioReplicate Intensity"
    return text([header.split(), *rows])


def test_plexes_are_put_on_their_reference_channel(load):
    dataset = load(tmt(("a", "m1", "AK", 2**10), ("b", "m2", "CK", 2**14)))
    same(dataset, ["a_127N", "a_127C", "b_127N", "b_127C"], ["CRP"], [[13], [12], [13], [12]])
    assert (dataset.summary, dropped(dataset)) == ("median_polish_to_reference", {"a reference or empty channel": 4})
    later = load(tmt(("c", "m3", "DK", 2**20)))
    assert (later.values[:, 0] + later.shift_onto("CRP", dataset.peptide_offsets["CRP"])).tolist() == [13, 12]


def test_a_plexs_fractions_are_joined(load):
    same(load(tmt(("f1", "m1", "AK", 2**10), ("f2", "m1", "CK", 2**12))), ["m1_127N", "m1_127C"], ["CRP"], [[12], [11]])


def test_plexes_without_a_reference_are_not_passed_off_as_normalised(load):
    plexes = ("a", "m1", "AK", 2**10), ("b", "m2", "AK", 2**14)
    assert codes(load(tmt(*plexes, reference="pool"))) == ["no_reference_channel"]
    with pytest.raises(InputError, match="Plexes 'b' of upload have no channel whose Condition is 'Norm'"):
        load(tmt(*plexes).replace("b,126,Norm", "b,126,pool"))


TRUTH = np.array([[24.0], [18], [16]]) + np.linspace(-1, 1, 12)
STRONG = np.where([[True], [False], [False]], TRUTH, np.nan)


def test_cohorts_with_other_peptides_are_merged_on_one_level(load):
    first = load(msstats({"CRP": TRUTH, "HP": STRONG}))
    second = load(msstats({"CRP": STRONG + 0.5, "HP": STRONG[::-1]}))
    merged = merge_datasets({"a": first, "b": second})
    assert (merged.features, merged.summary, codes(merged)) == (["CRP"], "median_polish", ["different_peptides"])
    np.testing.assert_allclose(merged.values[12:] - merged.values[:12], 0.5)
    with pytest.raises(InputError, match="summarised in different ways"):
        merge_datasets({"a": first, "b": load(msstats({"CRP": STRONG}), summary="median")})


@pytest.mark.parametrize(("columns", "summary"), [({"summary": "median of log2 intensities"}, "median"), ({}, None)])
def test_a_dataset_of_the_first_release_knows_its_summary(load, columns, summary):
    arrays = replace(load(msstats({"CRP": TRUTH})), details={"columns": columns}).to_arrays()
    assert Dataset.from_arrays(arrays).summary == "median_polish"
    added = ("summary", "peptide_offsets", "peptide_hashes", "zeros_missing", "below_limit")
    header = {key: value for key, value in json_value(arrays["header"]).items() if key not in added}
    assert Dataset.from_arrays(arrays | {"header": json_array(header)}).summary == summary


LABEL = {"column": "group", "positive": "case"}
EVALUATION = {"kind": "model_evaluation", "label": LABEL}


def cohort(seed):
    """Six proteins by four peptides by 40 runs. The first protein is twice as high in cases."""
    rng = np.random.default_rng(seed)
    proteins = rng.normal(0, 0.25, (6, 1, 40)) + (np.arange(6) == 0)[:, None, None] * (np.arange(40) % 2)
    return proteins + np.array([24, 19, 17, 16])[:, None] + rng.normal(0, 0.1, (6, 4, 40))


def upload(load, logs, prefix, **options):
    runs = [f"{prefix}{number:03}" for number in range(logs.shape[2])]
    sheet = text([["run", "group"], *([run, ["control", "case"][at % 2]] for at, run in enumerate(runs))])
    return load(msstats({f"G{at}A": peptides for at, peptides in enumerate(logs)}, runs), sheet, **options)


def locked(dataset):
    spec = {"kind": "panel_search", "label": LABEL, "panel_size": 1, "nested": {"folds": 3, "repeats": 1}}
    return panelsift.run(spec, dataset).lock()


@pytest.fixture(scope="module")
def training():
    logs = cohort(0)
    logs[:, 3] = np.nan
    return logs


@pytest.fixture(scope="module")
def model(load, training):
    return locked(upload(load, training, "a"))


@pytest.mark.parametrize("peptides", [[0, 1, 2, 3], [0], [2, 3]])
def test_a_model_calls_a_file_with_other_peptides_rightly(load, model, peptides):
    logs = np.where(np.isin(np.arange(4), peptides)[:, None], cohort(1), np.nan)
    calls = [prediction.call for prediction in predict_dataset(model, upload(load, logs, "b"))]
    assert np.mean(np.array(calls) == ["control", "case"] * 20) >= 0.9
    assert [prediction.call for prediction in predict_dataset(model, upload(load, logs[:, :, :1], "b"))] == calls[:1]


def test_a_panel_measured_by_other_peptides_is_refused_and_can_be_refitted(load, model):
    other = upload(load, np.where((np.arange(4) == 3)[:, None], cohort(1), np.nan), "b")
    with pytest.raises(InputError, match=r"none of the model's peptides.*`model_update`"):
        predict_dataset(model, other)
    refitted = panelsift.run({"kind": "model_update", "update": "weights", "label": LABEL}, other, model=model).lock()
    assert len(predict_dataset(refitted, other)) == 40


def test_a_model_of_the_median_takes_a_file_uploaded_as_its_refusal_says(load, training):
    old = locked(upload(load, training, "a", summary="median"))
    with pytest.raises(InputError, match="`summary` set to 'median'"):
        predict_dataset(old, upload(load, cohort(1), "b"))
    assert len(predict_dataset(old, upload(load, cohort(1), "b", summary="median"))) == 40


def test_training_runs_stay_used_when_they_are_polished_with_other_runs(load, model, training):
    mixed = np.concatenate([training[:, :, :10], cohort(2)[:, :, :30]], axis=2)
    with pytest.raises(InputError, match="10 "):
        panelsift.run(EVALUATION, upload(load, mixed, "b"), model=model)
    assert panelsift.run(EVALUATION, upload(load, cohort(2), "b"), model=model).result.samples.used == 40


def test_an_intensity_of_one_is_a_peptide_that_was_not_quantified(load):
    logs = np.array([[24], [21], [18], [15]]) - (np.arange(12) >= 6)
    logs[2:, 6:] = 0
    np.testing.assert_allclose(np.ptp(load(msstats({"P1": logs})).values), 1)
