"""The two-class tasks of the quality study, from public datasets."""

import re
from dataclasses import dataclass, replace
from functools import cache

import panelsift
from benchmarks.harness import reference_data
from panelsift.study.design import Design, select_study
from panelsift.study.study import Study

PROSTATE, CSF = "evms-prostate/peaks_first_spectrum.csv.gz", "alzheimer-csf/alzheimer.csv.gz"
COLORECTAL = "crc-srm/derived_protein_log2ratio.csv"
MICE, SRBCT = "mice-protein/Data_Cortex_Nuclear.csv.gz", "srbct/srbct.csv.gz"


@dataclass(frozen=True)
class Task:
    file: str
    column: str
    # Regular expressions for the label's values.
    positive: str
    negative: str = ".*"
    n_development: int = 120
    cohort: str | None = None
    # Takes the subject from the sample id.
    subject: str = "(.*)"
    transform: str = "log2"


STUDY = {
    "Prostate: cancer": Task(PROSTATE, "class4", ".*cancer"),
    "Prostate: late or early": Task(PROSTATE, "class4", "late_cancer", "early_cancer"),
    "Alzheimer": Task(CSF, "_primary biochemical AD classification", "biochemical AD"),
    "Colorectal": Task(COLORECTAL, "Condition", "CRC", cohort="training", transform="none"),
    "Arcene": Task("arcene/arcene.csv.gz", "label", "1"),
    "Cachexia": Task(
        "cachexia/human_cachexia.csv", "Muscle loss", "cachexic", n_development=40, subject=r"(.*?)(_V\d)?$"
    ),
}
FURTHER = {
    "Prostate: BPH or early": Task(PROSTATE, "class4", "early_cancer", "bph", 80),
    "Alzheimer: clinical": Task(CSF, "_clinical AD diagnosis", "AD", n_development=80),
    "Alzheimer: sex": Task(CSF, "_gender", "f"),
    "Colorectal: second cohort": Task(COLORECTAL, "Condition", "CRC", cohort="validation", transform="none"),
    "Mice: trisomy": Task(MICE, "class", "t-.*", n_development=40, subject="(.*)_"),
    "SRBCT: RMS": Task(SRBCT, "label", "RMS", n_development=40),
}


@cache
def load(task: Task) -> Study:
    options = {"sample_id": "BioReplicate"} if task.file == COLORECTAL else {}
    dataset = panelsift.read(reference_data() / task.file, **options)
    label = [_class_of(task, level) for level in dataset.column(task.column)]
    subjects = [re.match(task.subject, sample)[1] for sample in dataset.samples]
    dataset = replace(dataset, annotations=dataset.annotations | {"truth": label, "person": subjects})
    design = Design(
        label={"column": "truth", "positive": "yes"},
        subject="person",
        where={"cohort": [task.cohort]} if task.cohort else {},
        exclude_features=[name for name in dataset.features if name.endswith("-Bovine") or name == task.column],
    )
    return select_study(design, dataset)


def _class_of(task: Task, level: str | None) -> str | None:
    if level is None:
        return None
    return "yes" if re.fullmatch(task.positive, level) else "no" if re.fullmatch(task.negative, level) else None
