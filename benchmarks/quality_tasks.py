"""The tasks of the quality study, from public datasets."""

import csv
import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import panelsift
from benchmarks.harness import reference_data
from panelsift.data.dataset import Dataset

PROSTATE, CSF = "evms-prostate/peaks_first_spectrum.csv.gz", "alzheimer-csf/alzheimer.csv.gz"
COLORECTAL = "crc-srm/derived_protein_log2ratio.csv"
# Every third study in name order, fixed before the recipe was last tuned.
SET_ASIDE = {
    *("arcene", "covid_dda_overmyer", "lvv_cohort2", "nki", "stool_adenoma_kim", "stool_ibd_franzosa", "tcga_kirc"),
    *("tcga_sarc", "zoodsma_mhh", "surv_breast_gse7390", "tcga_brca", "tcga_ov"),
}


class Task(NamedTuple):
    dataset: Dataset
    # The fields of a spec that say which samples and outcome it is about.
    design: dict[str, Any]
    is_logged: bool
    is_set_aside: bool
    n_development: int = 120


@dataclass(frozen=True)
class Contrast:
    file: str
    column: str
    # Regular expressions for the label's values.
    positive: str
    negative: str = ".*"
    n_development: int = 120
    cohort: str | None = None
    # Takes the subject from the sample id.
    subject: str = "(.*)"
    is_logged: bool = False


STUDY = {
    "Prostate: cancer": Contrast(PROSTATE, "class4", ".*cancer"),
    "Prostate: late or early": Contrast(PROSTATE, "class4", "late_cancer", "early_cancer"),
    "Alzheimer": Contrast(CSF, "_primary biochemical AD classification", "biochemical AD"),
    "Colorectal": Contrast(COLORECTAL, "Condition", "CRC", cohort="training", is_logged=True),
    "Arcene": Contrast("arcene/arcene.csv.gz", "label", "1"),
    "Cachexia": Contrast(
        "cachexia/human_cachexia.csv", "Muscle loss", "cachexic", n_development=40, subject=r"(.*?)(_V\d)?$"
    ),
}


def task_names(outcome: str) -> list[str]:
    """`outcome` is "binary", "survival" or "continuous"."""
    return [name for name, row in _index().items() if row["type"] == outcome] + [*STUDY] * (outcome == "binary")


def load(name: str) -> Task:
    if name in STUDY:
        return _load_contrast(name, STUDY[name])
    row = _index()[name]
    dataset = panelsift.read(reference_data() / f"panel-benchmark/{name}.csv.gz")
    design = {
        "binary": {"label": {"column": "outcome", "positive": row["positive"]}},
        "survival": {"outcome": {"type": "survival", "time": "time", "event": "event"}},
        "continuous": {"outcome": {"type": "continuous", "column": "outcome"}},
    }[row["type"]]
    clinical = [name for name in dataset.features if name.startswith("_") or name == "site"]
    return Task(dataset, design | {"exclude_features": clinical}, row["logged"] == "yes", row["study"] in SET_ASIDE)


def _index() -> dict[str, dict[str, str]]:
    with (reference_data() / "panel-benchmark/index.csv").open(encoding="utf-8") as stream:
        return {row["name"]: row for row in csv.DictReader(stream)}


def _load_contrast(name: str, task: Contrast) -> Task:
    options = {"sample_id": "BioReplicate"} if task.file == COLORECTAL else {}
    dataset = panelsift.read(reference_data() / task.file, **options)
    label = [_class_of(task, level) for level in dataset.column(task.column)]
    subjects = [re.match(task.subject, sample)[1] for sample in dataset.samples]
    dataset = replace(dataset, annotations=dataset.annotations | {"truth": label, "person": subjects})
    design = {
        "label": {"column": "truth", "positive": "yes"},
        "subject": "person",
        "where": {"cohort": [task.cohort]} if task.cohort else {},
        "exclude_features": [name for name in dataset.features if name.endswith("-Bovine") or name == task.column],
    }
    return Task(dataset, design, task.is_logged, name.lower() in SET_ASIDE, task.n_development)


def _class_of(task: Contrast, level: str | None) -> str | None:
    if level is None:
        return None
    return "yes" if re.fullmatch(task.positive, level) else "no" if re.fullmatch(task.negative, level) else None
