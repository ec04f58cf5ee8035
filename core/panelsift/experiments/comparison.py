"""What the kinds share that learn from a study: their fields, and what is checked and filled in at submit time."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field

from panelsift.audit import admit
from panelsift.base.errors import InputError
from panelsift.base.schema import Finding
from panelsift.data.dataset import Dataset
from panelsift.experiments.kind import Spec
from panelsift.preprocessing import Preprocessing, resolve_preprocessing
from panelsift.preprocessing.spec import inspected
from panelsift.study.design import Design, select_study
from panelsift.study.study import Study

_LARGEST_VALUE = 1e30

Subgroups = Annotated[
    list[str], Field(max_length=20, description="Columns by whose values the estimate is broken down")
]
Prespecified = Annotated[
    bool, Field(description="States that the features were not chosen by looking at these samples")
]
Prevalence = Annotated[
    float | None, Field(gt=0, lt=1, description="The positive class's share in the population that the test is for")
]


class ComparisonSpec(Design, Spec):
    dataset_id: str
    covariates: list[str] = Field(
        default_factory=list, max_length=30, description="Numbers or categories that are in every model"
    )
    preprocessing: Preprocessing = Preprocessing()

    def study(self, dataset: Dataset) -> Study:
        return select_study(self, dataset, reserved=self.reserved, covariates=self.covariates)

    @property
    def reserved(self) -> list[str | None]:
        """Further columns that are no features."""
        return []

    def spelled_as_in(self, dataset: Dataset) -> Self:
        """Also puts each feature's id in place of a gene symbol or an accession."""
        covariates = [*dict.fromkeys(dataset.resolve(name, field="covariates") for name in self.covariates)]
        return super().spelled_as_in(dataset).model_copy(update={"covariates": covariates})

    def admitted(self, dataset: Dataset) -> tuple[Self, Study, list[Finding]]:
        """Check the design, and fill in what the dataset decides."""
        study = self.study(dataset)
        check_magnitudes(study)
        warnings = admit(self, study)
        spec, resolving = self.resolved(study)
        return spec, spec.study(dataset) if spec.outcome else study, [*warnings, *resolving]

    def resolved(self, training: Study) -> tuple[Self, list[Finding]]:
        shares = np.bincount(training.strata) / len(training)
        preprocessing, warnings = resolve_preprocessing(
            self.preprocessing, inspected(training), training.dataset.logged, shares[shares > 0].min()
        )
        resolved = {
            "preprocessing": preprocessing,
            "subject": training.subject_column,
            "outcome": self.outcome and self.outcome.resolved(training.outcome),
        }
        return self.model_copy(update=resolved), [*warnings, *training.outcome.findings()]


def check_magnitudes(study: Study) -> None:
    """Such a number is a program's code for a missing value, and its square would overflow."""
    values = study.dataset.values
    if max(np.fmax.reduce(values, axis=None), -np.fmin.reduce(values, axis=None)) <= _LARGEST_VALUE:
        return
    for row, sample in enumerate(study.samples):
        own = study.raw(slice(row, row + 1))[0]
        for column in np.flatnonzero((np.abs(own) > _LARGEST_VALUE) & np.isfinite(own)):
            raise InputError(
                f"Sample {sample!r} has {own[column]:g} for {study.features[column]!r}, "
                "which no instrument measures. Empty the cell if it stands for a missing value, or rescale the table."
            )
