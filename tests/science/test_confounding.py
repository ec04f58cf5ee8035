import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from panelsift.audit import admit, audit_dataset
from panelsift.base.errors import InputError
from panelsift.data.dataset import Dataset
from panelsift.study.design import Design, select_study

N = 200
RNG = np.random.default_rng(0)
AGE = RNG.integers(30, 85, N)
ILL = AGE + RNG.normal(0, 12, N) > 58
TIME = np.ceil(RNG.exponential(900 * np.exp((58 - AGE) / 12)))
EVENT = RNG.random(N) < 0.6
SCORE = (AGE / 10 + RNG.normal(size=N)).round(2)
NOISE = RNG.normal(size=(N, 40))

BATCH = "batch_predicts_label"
LABEL = {"label": {"column": "ill"}}
SURVIVAL = {"outcome": {"type": "survival", "time": "t", "event": "e"}}
NUMBER = {"outcome": {"type": "continuous", "column": "n"}}


def table(question, feature=None, **annotations):
    columns = {"ill": ILL} if question is LABEL else {"n": SCORE} if question is NUMBER else {"t": TIME, "e": EVENT}
    values = NOISE if feature is None else np.c_[NOISE[:, :-1], feature]
    text = {name: [str(cell) or None for cell in cells] for name, cells in (columns | annotations).items()}
    return Dataset(values, [f"s{row:03}" for row in range(N)], [f"f{column}" for column in range(40)], text)


def admitted(question, feature=None, covariates=(), batch=None, **annotations):
    design = Design(**question, batch=batch)
    study = select_study(design, table(question, feature, **annotations), covariates=covariates)
    return {found.code: found.message for found in admit(design, study)}


def test_age_that_predicts_the_label_is_named_with_its_auc_unless_it_is_in_the_model():
    message = admitted(LABEL, age=AGE)["annotation_predicts_label"]
    assert message.startswith(f"'age' alone predicts the label with an AUC of {roc_auc_score(ILL, AGE):.2f}. ")
    assert admitted(LABEL, age=-AGE)["annotation_predicts_label"] == message
    assert admitted(LABEL, age=AGE, covariates=["age"]) == {}


def test_other_outcomes_are_predicted_by_their_own_metric():
    comparable = EVENT[:, None] & ((TIME[:, None] < TIME) | ((TIME[:, None] == TIME) & ~EVENT))
    c_index = (np.sign(AGE[:, None] - AGE)[comparable].mean() + 1) / 2
    (survival,) = audit_dataset(table(SURVIVAL, age=AGE), **SURVIVAL).annotations
    (number,) = audit_dataset(table(NUMBER, age=AGE), **NUMBER).annotations
    assert survival.c_index == pytest.approx(c_index)
    assert number.r2 == pytest.approx(stats.pearsonr(AGE, SCORE)[0] ** 2, abs=0.005)
    assert f"a C-index of {c_index:.2f}." in admitted(SURVIVAL, age=AGE)["annotation_predicts_label"]
    assert "an R² of" in admitted(NUMBER, site=np.where(AGE > 55, "a", "b"))["batch_predicts_label"]


DISGUISES = {
    "0 and 1": (LABEL, ILL.astype(int)),
    "other words": (LABEL, np.where(ILL, "AD", "well")),
    "subtypes": (LABEL, np.where(ILL, np.arange(N) % 4 + 1, 0)),
    "one typing error": (LABEL, ILL ^ (np.arange(N) == 0)),
    "the event in words": (SURVIVAL, np.where(EVENT, "dead", "alive")),
    "months for days": (SURVIVAL, (TIME / 30.4).round(1)),
    "long survivors": (SURVIVAL, np.where(TIME > 700, "long", "short")),
    "the logarithm": (NUMBER, np.log(SCORE)),
    "bins": (NUMBER, np.array(["mild", "moderate", "severe"])[np.digitize(SCORE, [4, 7])]),
}


@pytest.mark.parametrize("name", DISGUISES)
def test_the_outcome_in_disguise_is_no_confounder_and_cannot_be_a_covariate(name):
    question, column = DISGUISES[name]
    assert admitted(question, other=column) == {}
    with pytest.raises(InputError, match="'other' is the outcome in disguise") as refusal:
        admitted(question, other=column, covariates=["other"])
    assert refusal.value.field == "covariates"


def test_classes_of_one_sex_each_are_confounded():
    assert "AUC of 1.00" in admitted(LABEL, sex=np.where(ILL, "m", "f"))["annotation_predicts_label"]


@pytest.mark.parametrize("question", [LABEL, SURVIVAL, NUMBER])
def test_variables_that_say_nothing_raise_no_warning(question):
    rng = np.random.default_rng(1)
    columns = {f"v{size}": rng.integers(0, size, N) for size in (2, 3, 10, 1000)}
    columns |= {f"site {size}": [f"s{code}" for code in rng.integers(0, size, N)] for size in (2, 6, 40)}
    assert admitted(question, run_order=rng.permutation(N), row_id=np.argsort(np.argsort(AGE)), **columns) == {}


def test_many_small_sites_are_not_flattered_by_their_own_samples():
    sites = [f"s{code}" for code in np.random.default_rng(2).integers(0, 60, N)]
    (measured,) = audit_dataset(table(LABEL, site=sites), "ill").confounding
    assert measured.auc == pytest.approx(0.5, abs=0.1)


def test_a_run_order_is_tested_as_a_number():
    order = np.argsort(np.argsort(ILL + np.random.default_rng(3).normal(0, 0.7, N)))
    assert "'position' alone predicts the label" in admitted(LABEL, batch="position", position=order)[BATCH]
    (measured,) = audit_dataset(table(LABEL, injection_order=order), "ill").confounding
    assert measured.auc == pytest.approx(roc_auc_score(ILL, order), abs=0.05)
    dates = np.datetime64("2020-01-01") + order
    assert list(admitted(LABEL, collection_date=dates)) == [BATCH]
    cases_in_the_middle = np.argsort(np.argsort(np.where(ILL, 0, (-1) ** np.arange(N)), kind="stable"))
    assert list(admitted(LABEL, run_order=cases_in_the_middle)) == [BATCH]


COPIES = {
    "the time": (SURVIVAL, TIME, "t"),
    "months for days": (SURVIVAL, (TIME / 30.4).round(1), "t"),
    "whole years": (SURVIVAL, TIME // 365, "t"),
    "the logarithm": (SURVIVAL, np.log(TIME), "t"),
    "days to death": (SURVIVAL, np.where(EVENT, TIME, np.nan), "t"),
    "the event": (SURVIVAL, EVENT, "e"),
    "censoring as 2 and 1": (SURVIVAL, 2 - EVENT, "e"),
    "the event or a blank": (SURVIVAL, np.where(EVENT, 1, np.nan), "e"),
    "the number reversed": (NUMBER, 30 - 2 * SCORE, "n"),
    "the number rounded": (NUMBER, SCORE.round(), "n"),
}


@pytest.mark.parametrize("name", COPIES)
def test_a_feature_that_copies_the_outcome_is_refused(name):
    question, feature, source = COPIES[name]
    with pytest.raises(InputError, match=f"'f39' is a copy of the outcome's column '{source}'.*exclude_f") as refusal:
        admitted(question, feature)
    assert refusal.value.field == "exclude_features"
    assert [item.feature for item in audit_dataset(table(question, feature), **question).outcome_copies] == ["f39"]
    design = Design(**question, exclude_features=["f39"])
    assert admit(design, select_study(design, table(question, feature))) == []


def test_an_excellent_marker_is_no_copy_and_an_incredible_one_gets_a_warning():
    for question, exact in ((NUMBER, SCORE), (SURVIVAL, np.log(TIME))):
        assert admitted(question, exact + 0.6 * NOISE[:, 0]) == {}
        assert list(admitted(question, exact + 0.15 * NOISE[:, 0])) == ["feature_reveals_label"]


@pytest.mark.parametrize("form", ["%d.%m.%Y", "%m/%d/%y 10:30", "day_%j"])
def test_a_batch_of_dates_or_numbered_runs_is_tested_in_its_order(form):
    days = np.datetime64("2021-01-20") + AGE.argsort(kind="stable").argsort()
    assert BATCH in admitted(LABEL, batch="when", when=[day.strftime(form) for day in days.tolist()])


def test_a_few_words_among_the_ages_do_not_hide_them():
    ages = ["unknown", *(">80" if age > 80 else age for age in AGE[1:])]
    assert admitted(LABEL, age=ages)["annotation_predicts_label"].startswith("'age' alone predicts")
