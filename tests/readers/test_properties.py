"""Any table survives any way of saving it, and no file gives anything but a dataset or an `InputError`."""

import contextlib
import csv
import gzip
import json

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from panelsift.base.errors import InputError
from tests.readers import test_saved_files, test_sheets, test_vendors
from tests.readers.files import same, text, transposed, workbook

# Names end in a letter that keeps them clear of words such as `age` and `NA`.
NAMES = st.text("ABCabc019éµ ,;|-/'\"", max_size=8).map(lambda middle: " ".join(f"Q{middle}z".split()))
# A workbook keeps 15 digits.
VALUES = st.none() | st.floats(-1e12, 1e12).map(lambda value: float(f"{round(value, 3) + 0.0625:.15g}"))


@st.composite
def studies(draw):
    features = draw(st.lists(NAMES, min_size=2, max_size=6, unique=True))
    samples = draw(st.lists(NAMES.map(lambda name: "s" + name), min_size=2, max_size=6, unique=True))
    values = [[draw(VALUES) for _ in features] for _ in samples]
    values[0][0] = 0.5
    return samples, [draw(st.sampled_from(["ill", "well"])) for _ in samples], features, values


@settings(max_examples=80)
@given(
    study=studies(),
    layout=st.sampled_from(["rows", "columns", "long"]),
    notation=st.sampled_from([",.", "\t.", ";.", ";,", "\t,", "xlsx"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    missing=st.sampled_from(["", "NA", "NaN", "#N/A", "Filtered"]),
    title=st.sampled_from([[], [["Plasma study"], []]]),
    pack=st.sampled_from([bytes, gzip.compress]),
)
def test_any_table_is_read_back(load, study, layout, notation, encoding, ending, quoting, missing, title, pack):
    samples, groups, features, values = study
    body = [[sample, group, *row] for sample, group, row in zip(samples, groups, values, strict=True)]
    rows = [["sample", "group", *features], *body]
    if layout == "columns":
        rows = transposed(rows)
    elif layout == "long":
        rows = [["sample", "group", "feature", "value"]]
        rows += [[*row[:2], *pair] for row in body for pair in zip(features, row[2:], strict=True)]
    if notation == "xlsx":
        content = workbook(Data=title + rows)
    else:
        content = text(title + rows, *notation, missing, lineterminator=ending, quoting=quoting).encode(encoding)
    dataset = load(pack(content))
    same(dataset, samples, features, values)
    assert dataset.annotations == {"group": groups}


@given(st.permutations(range(6)))
def test_the_order_of_a_sheet_changes_nothing(load, order):
    data = "sample,A\n" + "".join(f"S{row},{row}.5\n" for row in range(6))
    sheet = "group,tube\n" + "".join(f"g{row},S{row}\n" for row in order)
    assert load(data, sheet).annotations == {"group": [f"g{row}" for row in range(6)]}


SOUND = [
    *(test_saved_files.SAVED[how] for how in ("csv", "decimal commas", "samples in columns", "long", "utf-16")),
    *(test_saved_files.SAVED[how] for how in ("gzip", "zip", "xlsx", "parquet")),
    *(getattr(test_vendors, name) for name in ("MAXQUANT", "DIANN", "FRAGPIPE", "SPECTRONAUT", "MZTAB", "MSSTATS")),
    test_vendors.ADAT,
    test_sheets.SDRF,
]
SCRAPS = st.binary(max_size=3) | st.sampled_from(
    [b",", b";", b"\t", b"\n", b"\r", b'"', b"inf", b"sample", b"1,5", b"*"]
)


@st.composite
def damaged(draw):
    content = draw(st.sampled_from(SOUND))
    content = content.encode() if isinstance(content, str) else content
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(content)))
        content = content[:start] + draw(SCRAPS) + content[start + draw(st.sampled_from([0, 1, 3, 20, 5000])) :]
    return content


CELLS = st.sampled_from(
    ["", "sample", "protein", "value", "age", "Run", "a", "b", "1", "0", "2.5", "1,5", "NA", "^.*$"]
)
NONSENSE = st.lists(st.lists(CELLS, max_size=4), max_size=5).map(text)
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "layout": st.sampled_from(["samples_in_rows", "samples_in_columns", "long"]),
        **dict.fromkeys(["sample_id", "feature_id", "quantity", "subject"], CELLS),
        **dict.fromkeys(["annotations", "features", "drop_samples"], st.lists(CELLS, max_size=1)),
    },
)


@settings(max_examples=200)
@given(damaged() | NONSENSE, st.none() | NONSENSE | damaged(), st.just({}) | OPTIONS, st.booleans())
def test_a_damaged_file_is_read_or_refused(load, content, sheet, options, with_sheet):
    with contextlib.suppress(InputError):
        dataset = load(content, sheet if with_sheet else None, **options)
        assert dataset.values.size and not np.isinf(dataset.values).any()
        assert all(dataset.samples) and all(dataset.features)
        assert all(len(cells) == len(dataset.samples) for cells in dataset.annotations.values())
        assert all(len(cells) == len(dataset.features) for cells in dataset.feature_info.values())
        json.dumps(dataset.details)
