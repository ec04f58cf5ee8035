"""Figures of the markers and of the dataset, which several kinds show."""

from collections.abc import Mapping, Sequence

import numpy as np

from panelsift.audit.checks import COHORT
from panelsift.audit.merge import Overlap
from panelsift.base.schema import Floats
from panelsift.base.wording import sentences
from panelsift.data.dataset import Dataset
from panelsift.preprocessing import Preprocessing
from panelsift.preprocessing.training import Preprocessor
from panelsift.reports.charts.diagrams import Venn
from panelsift.reports.charts.features import Bars, Marker, Markers, Spectrum
from panelsift.reports.page import Experiment, Figure
from panelsift.study.study import Study

MOST_MARKERS = 10
_MOST_COHORTS = 6
_MOST_REGIONS = 15


def measured(study: Study, preprocessing: Preprocessing, features: list[str], training: Sequence[int]) -> Floats:
    """These features of every sample, transformed and normalised, with missing values left missing."""
    columns = np.array([study.index[name] for name in features])
    preprocessor = Preprocessor(study, preprocessing)
    return preprocessor.measured(preprocessor.training_set(np.array(training)).reference, columns)


def markers_figure(
    study: Study, values: Floats, names: list[str], transform: str, cohorts: Sequence[str | None] | None, remark: str
) -> Figure:
    """Without `cohorts`, those of a merged dataset are used."""
    if cohorts is None and COHORT in study.dataset.annotations:
        cohorts = study.column(COHORT)
    if cohorts is None or not 1 < len(set(cohorts)) <= _MOST_COHORTS:
        cohorts = [""] * len(study)
    member_of = np.array([cohort or "" for cohort in cohorts])
    levels = sorted(set(member_of.tolist()))
    groups = [
        [(member_of == level) & (study.strata == code) for code in range(len(study.outcome.levels))] for level in levels
    ]
    markers = [
        Marker(
            name=name,
            values=[[column[rows & np.isfinite(column)].tolist() for rows in row] for row in groups],
            n_missing=[[np.isnan(column[rows]).sum() for rows in row] for row in groups],
        )
        for name, column in zip(names[:MOST_MARKERS], values.T, strict=False)
    ]
    scale = {"log2": "log2 value", "log1p": "ln(1 + value)"}.get(transform, "Value")
    n_missing = int(np.isnan(values[:, :MOST_MARKERS]).sum())
    chart = Markers(y_label=scale, classes=study.outcome.levels, cohorts=levels, markers=markers)
    missing = "Small numbers count missing values." if chart.counts_missing else f"{n_missing:,} values are missing."
    return Figure(
        "markers",
        f"Each marker by outcome{' and cohort' if len(levels) > 1 else ''}",
        sentences(
            "Boxes show the median and quartiles; dots are samples, thinned where there are many.",
            missing if n_missing else None,
            "Clinical variables keep their own units." if any(one.name in names for one in study.clinical) else None,
            remark,
        ),
        chart,
    )


def chosen_markers_figure(experiment: Experiment, features: list[str], names: Mapping[str, str]) -> Figure | None:
    """For features that were chosen on all the samples."""
    if not features:
        return None
    study, preprocessing = experiment.spec.study(experiment.dataset), experiment.spec.preprocessing
    return markers_figure(
        study,
        measured(study, preprocessing, features, range(len(study))),
        [names[feature] for feature in features],
        preprocessing.transform,
        None,
        "These samples chose the features, which exaggerates the differences.",
    )


def data_figures(dataset: Dataset, features: Sequence[str]) -> list[Figure | None]:
    """What a merged dataset, or one made from spectra, has to show. `features` are marked on a spectrum."""
    return [_overlap_figure(dataset), _spectrum_figure(dataset, features[:MOST_MARKERS])]


def _overlap_figure(dataset: Dataset) -> Figure | None:
    if "overlap" not in dataset.details:
        return None
    overlap = Overlap.model_validate(dataset.details["overlap"])
    caption = f"Only the {overlap.common:,} features that every cohort measured were analysed."
    if len(overlap.n_features) <= 3:
        return Figure("venn", "Features by cohort", f"{caption} Areas are not to scale.", Venn(overlap=overlap))
    regions = sorted(overlap.regions, key=lambda region: -region.n_features)[:_MOST_REGIONS]
    is_common = [len(region.cohorts) == len(overlap.n_features) for region in regions]
    bars = Bars(
        x_label="Features in just these",
        names=["All" if common else ", ".join(one.cohorts) for one, common in zip(regions, is_common, strict=True)],
        values=[region.n_features for region in regions],
        highlighted=is_common,
        as_percent=False,
    )
    return Figure("venn", "Features by cohort", f"{caption} The largest regions of the Venn diagram are shown.", bars)


def _spectrum_figure(dataset: Dataset, features: Sequence[str]) -> Figure | None:
    if "spectra" not in dataset.details:
        return None
    masses = {name: float(mz) for name, mz in zip(dataset.features, dataset.feature_info["mz"], strict=True) if mz}
    return Figure(
        "spectrum",
        "Mean spectrum",
        f"The mean of all {len(dataset.samples):,} processed spectra. Ticks mark the {len(masses):,} aligned peaks, "
        "and dots the leading markers.",
        Spectrum(
            **dataset.details["spectra"]["mean_spectrum"],
            peaks=list(masses.values()),
            highlighted={name: masses[name] for name in features if name in masses},
        ),
    )
