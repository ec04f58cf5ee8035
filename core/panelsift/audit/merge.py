"""Joins cohorts that were uploaded separately, on the features that they all have."""

from collections import Counter
from collections.abc import Container, Mapping
from itertools import combinations

import numpy as np

from panelsift.audit import audit_dataset
from panelsift.audit.checks import COHORT
from panelsift.audit.cohorts import find_shared_subjects, shared_subject_warnings
from panelsift.base.errors import InputError, quoted
from panelsift.base.groups import evenly_spaced
from panelsift.base.schema import Finding, Floats, Schema
from panelsift.data.dataset import Column, Dataset
from panelsift.data.levels import common_levels
from panelsift.preprocessing.spec import LARGEST_LOG
from panelsift.preprocessing.transforms import detected

_GLIMPSED_VALUES = 10_000


class Region(Schema):
    """One area of the Venn diagram: the features that these cohorts have, and no other."""

    cohorts: list[str]
    n_features: int


class Overlap(Schema):
    n_features: dict[str, int]
    common: int
    regions: list[Region]


def merge_datasets(cohorts: Mapping[str, Dataset]) -> Dataset:
    """Sample ids become `cohort:id`. Subject ids stay as they are, so that one person in two cohorts is noticed."""
    _require_distinct(cohorts)
    datasets = list(cohorts.values())
    common = _common_features(cohorts)
    levels = common_levels(cohorts, common)
    features = [name for name in common if name not in levels.incomparable]
    sizes = [len(part.samples) for part in datasets]
    values = np.empty((sum(sizes), len(features)))
    blocks = dict(zip(cohorts, np.split(values, np.cumsum(sizes)[:-1]), strict=True))
    for name, part in cohorts.items():
        columns = [part.feature_index[key] for key in features]
        # In the default mode, this would fill a copy first.
        part.measured.astype(np.float64, copy=False).take(columns, axis=1, out=blocks[name], mode="clip")
        if part.peptide_offsets:
            blocks[name] += [levels.shifts[name][key] for key in features]
    logged = _common_scale(cohorts, blocks)
    annotations = _joined_annotations(cohorts)
    subject = _add_subjects(cohorts, annotations)
    overlap = _overlap(cohorts)
    shared = find_shared_subjects(annotations[subject], annotations[COHORT]) if subject else []
    formats = {part.format for part in datasets}
    return Dataset(
        values=values,
        samples=[f"{name}:{sample}" for name, part in cohorts.items() for sample in part.samples],
        features=features,
        annotations=annotations,
        feature_info=_feature_info(datasets, features),
        format=formats.pop() if len(formats) == 1 else "table",
        logged=logged,
        summary=levels.summary,
        peptide_offsets=levels.offsets,
        peptide_hashes=[mark for part in datasets for mark in part.peptide_hashes or [""] * len(part.samples)]
        if levels.summary
        else None,
        zeros_missing=all(part.zeros_missing for part in datasets),
        below_limit=all(part.below_limit for part in datasets),
        has_ids=all(part.has_ids for part in datasets),
        subject=subject,
        inherited_fingerprints=[fingerprint for part in datasets for fingerprint in part.fingerprints],
        details={"overlap": overlap.model_dump()},
        warnings=[*shared_subject_warnings(shared), *_merge_warnings(cohorts, overlap), *levels.warnings()],
    )


def _require_distinct(cohorts: Mapping[str, Dataset]) -> None:
    if len(cohorts) < 2:
        raise InputError(f"A merge needs at least two cohorts, and {len(cohorts)} was given.")
    if unusable := [name for name in cohorts if not name.strip() or name != name.strip()]:
        raise InputError(f"Cohort name {quoted(unusable)} is blank, or starts or ends with a space. Rename it.")
    for (first, one), (second, other) in combinations(cohorts.items(), 2):
        if sorted(one.fingerprints) == sorted(other.fingerprints):
            raise InputError(
                f"Cohorts {first!r} and {second!r} hold the same samples, so one could not test what was learned on "
                "the other. Give each dataset once."
            )


def _common_features(cohorts: Mapping[str, Dataset]) -> list[str]:
    first, *others = cohorts.values()
    everywhere = set(first.features).intersection(*(part.features for part in others)) - {COHORT}
    common = [name for name in first.features if name in everywhere]
    if not common:
        examples = "; ".join(f"{name!r} has {quoted(part.features, 3)}" for name, part in cohorts.items())
        spectra = any(part.format == "spectra" for part in cohorts.values())
        mend = "Upload the spectra together, so that their peaks are aligned" if spectra else "Name them alike"
        raise InputError(f"No feature is in every cohort: {examples}. Features are matched by exact name. {mend}.")
    return common


def _common_scale(cohorts: Mapping[str, Dataset], blocks: dict[str, Floats]) -> bool | None:
    """Whether the values are logarithms, where any format says so. Refuses logarithms beside intensities."""
    logs, intensities, small, huge = [], [], [], []
    for name, block in blocks.items():
        glimpse = block[evenly_spaced(len(block), max(16, _GLIMPSED_VALUES // block.shape[1]))]
        values = glimpse[detected(glimpse)]
        if not len(values):
            raise InputError(f"Cohort {name!r} has no value for any of the common features. Leave it out.")
        declared = cohorts[name].logged
        if declared or (declared is None and (values < 0).mean() > 0.01 and values.max() < LARGEST_LOG):
            logs.append(name)
        elif declared is False or np.median(values) > LARGEST_LOG:
            intensities.append(name)
            huge += [name] * bool(np.median(values) > 20 * LARGEST_LOG)
        elif np.quantile(values, 0.99) < LARGEST_LOG:
            small.append(name)
    # Small positive numbers may be either, unless the same features run into thousands in another cohort.
    logs += small if huge else []
    if logs and intensities:
        raise InputError(
            f"The values of {quoted(logs)} are logarithms, or look like them, while those of {quoted(intensities)} "
            "are intensities. Export every cohort on the same scale."
        )
    return next((part.logged for part in cohorts.values() if part.logged is not None), None)


def _joined_annotations(cohorts: Mapping[str, Dataset]) -> dict[str, Column]:
    """Every cohort's annotations. A label typed as 0 and 1 may be a feature in one cohort and text in another."""
    names = dict.fromkeys(name for part in cohorts.values() for name in part.annotations)
    if any(COHORT in part.feature_index for part in cohorts.values()):
        names[COHORT] = None
    annotations = {name: [cell for part in cohorts.values() for cell in _cells(part, name)] for name in names}
    merged: Column = [name for name, part in cohorts.items() for _ in part.samples]
    if (earlier := annotations.pop(COHORT, merged)) != merged:
        annotations[_free_name("source_cohort", annotations)] = earlier
    return {COHORT: merged, **annotations}


def _add_subjects(cohorts: Mapping[str, Dataset], annotations: dict[str, Column]) -> str | None:
    """Gather the cohorts' subject columns into one, and give its name."""
    declared = sorted({part.subject for part in cohorts.values() if part.subject is not None})
    if not declared:
        return None
    subjects: Column = []
    for name, part in cohorts.items():
        if own := part.subject or next((column for column in declared if column in part.annotations), None):
            subjects += part.column(own)
            continue
        # Calling each sample its own subject would otherwise switch the replicate guard off for this cohort.
        if signs := [item for item in audit_dataset(part).replicates if item.decisive]:
            raise InputError(
                f"Cohort {name!r} seems to hold replicates but, unlike the others, names no subject. "
                f"{signs[0].message} Do so when you upload it, then merge again."
            )
        subjects += [f"{name}:{sample}" for sample in part.samples]
    for column in declared:
        if column != COHORT and all(old in (None, new) for old, new in zip(annotations[column], subjects, strict=True)):
            break
    else:
        column = _free_name("subject", annotations)
    annotations[column] = subjects
    return column


def _cells(dataset: Dataset, name: str) -> Column:
    has_it = name in dataset.annotations or name in dataset.feature_index
    return dataset.column(name) if has_it else [None] * len(dataset.samples)


def _free_name(name: str, taken: Container[str]) -> str:
    return _free_name(f"{name}_", taken) if name in taken else name


def _feature_info(datasets: list[Dataset], features: list[str]) -> dict[str, Column]:
    info: dict[str, Column] = {}
    for part in datasets:
        for key, column in part.feature_info.items():
            known = info.get(key, [None] * len(features))
            info[key] = [old or column[part.feature_index[name]] for old, name in zip(known, features, strict=True)]
    return info


def _overlap(cohorts: Mapping[str, Dataset]) -> Overlap:
    owners: dict[str, tuple[str, ...]] = {}
    for name, part in cohorts.items():
        owners |= {key: (*owners.get(key, ()), name) for key in part.features if key != COHORT}
    regions = Counter(owners.values())
    return Overlap(
        n_features={name: sum(count for names, count in regions.items() if name in names) for name in cohorts},
        common=regions[tuple(cohorts)],
        regions=[
            Region(cohorts=list(names), n_features=regions[names])
            for names in sorted(regions, key=lambda names: (len(names), names))
        ],
    )


def _merge_warnings(cohorts: Mapping[str, Dataset], overlap: Overlap) -> list[Finding]:
    warnings = [
        Finding(code=warning.code, message=f"Cohort {name!r}: {warning.message}")
        for name, part in cohorts.items()
        for warning in part.warnings
    ]
    for (first, one), (second, other) in combinations(cohorts.items(), 2):
        known = set(one.fingerprints)
        if again := [sample for sample, mark in zip(other.samples, other.fingerprints, strict=True) if mark in known]:
            message = (
                f"{quoted(again)} of cohort {second!r}: the same values as a sample of {first!r}. "
                "A sample that is in two cohorts cannot test what was learned on either."
            )
            warnings.append(Finding(code="shared_samples", message=message))
    if overlap.common < (fewest := min(overlap.n_features.values())) / 2:
        message = (
            f"Only {overlap.common} features are in every cohort, though each has at least {fewest}. Features are "
            "matched by exact name, so check that all cohorts name them alike, protein groups included."
        )
        warnings.append(Finding(code="few_common_features", message=message))
    return warnings
