from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from panelsift.audit.replicates import guard_replicates
from panelsift.base.errors import InputError
from panelsift.data.dataset import Dataset
from panelsift.outcomes import Label
from panelsift.study.design import Design, select_study


def table(values, classes=None, ids=None, **annotations):
    n, p = values.shape
    classes = np.arange(n) % 2 if classes is None else classes
    return Dataset(
        values=values,
        samples=ids or [f"s{row}" for row in range(n)],
        features=[f"f{column}" for column in range(p)],
        annotations={name: [str(cell) for cell in cells] for name, cells in {"y": classes, **annotations}.items()},
    )


def noise(n=60, p=100, seed=0):
    return np.random.default_rng(seed).normal(size=(n, p))


def replicated(people=20, times=2, p=100, spread=0.4, **options):
    values = np.repeat(noise(people, p), times, axis=0) + spread * noise(people * times, p, seed=1)
    return table(values, np.repeat(np.arange(people) % 2, times), **options)


def guard(dataset, label="y", **options):
    design = Design(label=Label(column=label), **options)
    return {found.code: found.message for found in guard_replicates(design, select_study(design, dataset))}


@pytest.mark.parametrize("name", ["patient", "Subject_ID", "Donor", "BioReplicate", "characteristics[individual]"])
def test_a_subject_column_with_repeats_is_refused_until_it_is_named_or_overruled(name):
    dataset = table(noise(), **{name: np.arange(60) // 2})
    with pytest.raises(InputError) as refusal:
        guard(dataset)
    assert f'set "subject" to {name!r}' in str(refusal.value)
    assert "independent_samples" in str(refusal.value)
    assert guard(dataset, subject=name) == {}
    assert guard(replace(dataset, subject=name)) == {}
    assert list(guard(dataset, independent_samples=True)) == ["repeated_subjects"]


@pytest.mark.parametrize(
    ("name", "levels"),
    [("group", 4), ("donor_sex", 2), ("patient_age", 20), ("patient", 2), ("patient", 60), ("replicate", 3)],
)
def test_other_columns_are_no_evidence(name, levels):
    assert guard(table(noise(), **{name: np.arange(60) % levels})) == {}


def test_repeats_outside_the_chosen_samples_are_no_evidence():
    dataset = table(noise(), np.arange(60) // 2 % 2, patient=np.arange(60) // 2, visit=np.arange(60) % 2)
    assert guard(dataset, where={"visit": ["0"]}) == {}


@pytest.mark.parametrize(("mark", "pattern"), [("_rep", "{subject}_rep*"), ("-V", "{subject}-V*")])
def test_ids_that_say_replicate_are_refused_with_the_pattern(mark, pattern):
    ids = [f"P{row // 2}{mark}{row % 2 + 1}" for row in range(60)]
    with pytest.raises(InputError) as refusal:
        guard(table(noise(), ids=ids))
    assert f"subject_pattern {pattern!r}" in str(refusal.value)


def test_ids_numbered_within_hospitals_are_no_evidence():
    hospital = np.arange(120) // 20
    ids = [f"H{hospital[row]}_{row % 20}" for row in range(120)]
    assert guard(table(noise(120) + 0.7 * noise(6, seed=1)[hospital], ids=ids)) == {}


@pytest.mark.parametrize("form", ["30{person}_{n}", "{letter}_rep{n}"])
def test_numbered_ids_count_only_when_the_values_agree(form):
    ids = [form.format(person=row // 6, letter=chr(65 + row // 6), n=row % 6) for row in range(120)]
    with pytest.raises(InputError, match=r"\{subject\}_(rep)?\*"):
        guard(replicated(20, 6, spread=2, ids=ids))
    assert guard(table(noise(120), ids=ids)) == {}


@pytest.mark.parametrize("form", ["ctrl{c}_rep{n}", "class{c}_{n}", "Plate{b}_R{n}", "Sample_{i}", "2024010{b}_r{n}"])
def test_ids_numbered_within_a_class_or_batch_are_no_evidence(form):
    classes = np.arange(60) // 15
    ids = [form.format(c=classes[row], b=row // 15 + 1, n=row % 15, i=row) for row in range(60)]
    values = noise() + 2 * noise(4, seed=2)[classes]
    assert guard(table(values, classes if "{c}" in form else None, ids=ids)) == {}


@pytest.mark.parametrize(("people", "times", "p"), [(20, 2, 100), (5, 2, 100), (30, 2, 10), (12, 3, 50), (8, 10, 100)])
def test_lookalikes_are_refused_without_any_hint_from_names(people, times, p):
    with pytest.raises(InputError, match="far more like another sample"):
        guard(replicated(people, times, p))


def visits(seed=0, people=50, p=100, share=0.3, agreement=1.0):
    """People with 1 to 8 visits, which have this share of their variance in common: too little for look-alikes."""
    rng = np.random.default_rng(seed)
    who = rng.permutation(np.repeat(np.arange(people), rng.integers(1, 9, people)))
    values = np.sqrt(share) * rng.normal(size=(people, p))[who] + np.sqrt(1 - share) * rng.normal(size=(len(who), p))
    classes = np.where(rng.random(len(who)) < agreement, rng.integers(0, 2, people)[who], rng.integers(0, 2, len(who)))
    return values, classes, rng.permutation(10 * people)[who]


@pytest.mark.parametrize("name", ["record_id", "RID", "eid", "ID", "Case", "StudyID", "Code", "kod", "x"])
@pytest.mark.parametrize("form", ["{}", "R{}"])
def test_a_column_that_behaves_like_a_subject_is_refused_whatever_it_is_called(name, form):
    values, classes, who = visits()
    dataset = table(values, classes, **{name: map(form.format, who)})
    with pytest.raises(InputError, match=f"set \"subject\" to '{name}'") as refusal:
        guard(dataset)
    assert (refusal.value.code, refusal.value.field) == ("repeated_subjects", "subject")
    assert guard(dataset, subject=name) == guard(dataset, batch=name) == {}
    assert "repeated_subjects" in guard(dataset, independent_samples=True)


@pytest.mark.parametrize(("people", "p", "share"), [(12, 100, 0.3), (80, 5, 0.5), (50, 300, 0.1), (1500, 30, 0.2)])
def test_subjects_are_found_among_few_people_few_features_or_a_faint_likeness(people, p, share):
    values, classes, who = visits(people=people, p=p, share=share)
    with pytest.raises(InputError, match="Column 'kod'"):
        guard(table(values, classes, kod=who))


@pytest.mark.parametrize("rounded", [False, True])
def test_a_numeric_id_is_found_among_the_features(rounded):
    values, classes, who = visits()
    values = np.exp2(20 + values).round(0 if rounded else 2)
    with pytest.raises(InputError, match="Column 'f0'"):
        guard(table(np.c_[who, values], classes))


@pytest.mark.parametrize(("share", "agreement"), [(0.3, 0.0), (0.0, 1.0)])
def test_one_sign_alone_is_a_warning(share, agreement):
    values, classes, who = visits(share=share, agreement=agreement)
    assert "repeated_subjects" in guard(table(values, classes, kod=who))


@pytest.mark.parametrize("n_levels", [8, 15, 30, 60])
@pytest.mark.parametrize("shape", [lambda x: x, np.exp, lambda x: np.tanh(3 * x)])
def test_a_score_that_decides_the_label_and_drives_the_features_marks_no_subjects(n_levels, shape):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        score = rng.integers(0, n_levels, 120)
        values = np.outer(shape(4 * score / n_levels - 2), rng.normal(size=100)) + noise(120, seed=seed + 9)
        assert guard(table(values, score >= n_levels / 2, grading=score)) == {}


def test_columns_that_mean_nothing_raise_no_alarm():
    rng = np.random.default_rng(0)
    for n, p in [(20, 3), (20, 100), (60, 5), (60, 100), (300, 30)] * 4:
        values = rng.normal(size=(n, p)) + rng.normal(size=(n, 2)) @ rng.normal(size=(2, p))
        columns = {f"c{size}": rng.integers(0, n // size, n) for size in (1, 2, 3, 5)}
        assert "repeated_subjects" not in guard(table(values, **columns), independent_samples=True)


def test_lookalikes_across_subjects_warn_when_a_subject_is_given():
    assert guard(replicated(who=np.arange(40) // 2), subject="who") == {}
    assert list(guard(replicated(who=np.arange(40)), subject="who")) == ["possible_replicates"]


def test_a_few_lookalikes_only_warn():
    values = noise(100)
    values[:8] = values[8:16] + 0.4 * noise(8, seed=1)
    assert "16% of the samples" in guard(table(values))["possible_replicates"]


@pytest.mark.parametrize("p", [2, 100])
def test_one_exact_copy_is_refused(p):
    values = noise(p=p)
    values[0, 2:5] = np.nan
    values[7] = values[0]
    with pytest.raises(InputError, match="'s0' with 's7'"):
        guard(table(values))
    with pytest.raises(InputError, match="tested on samples that it had learned"):
        guard(table(values, who=range(60)), subject="who")
    assert list(guard(table(values, who=range(60)), subject="who", independent_samples=True)) == ["duplicate_samples"]


def test_one_rescaled_copy_warns():
    values = np.exp2(20 + noise())
    values[7] = values[0] * 1.01
    assert "'s0' with 's7'" in guard(table(values))["near_duplicate_samples"]


def test_empty_samples_are_not_copies_of_each_other():
    values = noise()
    values[:4], values[4:8] = 0, np.nan
    assert guard(table(values)) == {}


def test_independent_samples_raise_few_alarms():
    rng = np.random.default_rng(0)
    alarms = []
    for n in (6, 12, 40, 120):
        for p in (1, 3, 5, 8, 30, 250):
            for n_classes in (2, 3):
                classes = np.arange(n) % n_classes
                plain = rng.normal(size=(n, p))
                for values in (
                    plain,
                    plain + 4 * rng.normal(size=(n_classes, p))[classes],
                    plain / 2 + rng.normal(size=(n, 5)) @ rng.normal(size=(5, p)),
                    rng.poisson(3, (n, p)).astype(float),
                ):
                    alarms.append(guard(table(values, classes)))
    assert sum(map(bool, alarms)) <= 0.03 * len(alarms)


def test_small_batches_are_not_people():
    batch = np.arange(60) // 4
    values = noise() + 2 * noise(15, seed=3)[batch]
    assert guard(table(values, plate=batch)) == {}
    assert guard(table(values, lot=batch), batch="lot") == {}


def test_row_and_column_order_decide_nothing():
    dataset = replicated(p=1500, spread=1)
    rng = np.random.default_rng(0)
    rows, columns = rng.permutation(40), rng.permutation(1500)
    shuffled = Dataset(
        values=dataset.values[np.ix_(rows, columns)],
        samples=[dataset.samples[row] for row in rows],
        features=[dataset.features[column] for column in columns],
        annotations={"y": [dataset.annotations["y"][row] for row in rows]},
    )
    assert guard(shuffled, independent_samples=True) == guard(dataset, independent_samples=True) != {}


def test_a_study_too_large_to_compare_in_full_is_still_refused():
    with pytest.raises(InputError, match="100% of the samples"):
        guard(replicated(1600, 2, 60, spread=0.3))


@pytest.mark.parametrize(
    ("path", "label", "outcome"),
    [
        ("evms-prostate/peaks_all_spectra.csv.gz", "class4", "refused"),
        ("mice-protein/Data_Cortex_Nuclear.csv.gz", "class", "refused"),
        ("mpm-srm/derived_protein_log2ratio.csv", "Condition", "refused"),
        ("cachexia/human_cachexia.csv", "Muscle loss", ["possible_replicates"]),
        ("srbct/srbct.csv.gz", "label", ["near_duplicate_samples"]),
        ("evms-prostate/peaks_first_spectrum.csv.gz", "class4", []),
        ("crc-srm/derived_protein_log2ratio.csv", "Condition", []),
        ("alzheimer-csf/alzheimer.csv.gz", "_primary biochemical AD classification", []),
    ],
)
def test_real_studies_are_judged_from_their_values_alone(reference_data, path, label, outcome):
    frame = pd.read_csv(reference_data / path).dropna(subset=label)
    dataset = table(frame.select_dtypes("float").to_numpy(), frame[label])
    if outcome == "refused":
        with pytest.raises(InputError, match="far more like"):
            guard(dataset)
    else:
        assert list(guard(dataset)) == outcome


def test_pairs_in_a_small_assay_are_refused_when_their_outcomes_agree():
    who = np.arange(80) // 2
    values = 0.55 * noise(40, 8, seed=3)[who] + 0.83 * noise(80, 8, seed=4)
    with pytest.raises(InputError, match="Column 'kod'"):
        guard(table(values, who < 20, kod=[f"R{person:02}" for person in who]))
