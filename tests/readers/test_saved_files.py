"""However a table was saved, it gives the same dataset, or a message that names the cause."""

import csv
import gzip
import io
import zipfile

import pandas as pd
import pytest

from panelsift.base.errors import InputError
from panelsift.readers.files import text as text_reader
from panelsift.readers.gene_sets import read_gene_sets
from panelsift.readers.samples.sheets import read_text_table
from tests.readers.files import STUDY, codes, is_the_study, same, text, transposed, workbook

CSV = text(STUDY)


def zipped(**members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__MACOSX/._table", b"\0")
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def parquet(**options):
    return pd.DataFrame(STUDY[1:], columns=STUDY[0]).astype({"diagnosis": "category"}).to_parquet(**options)


SAVED = {
    "csv": CSV,
    "tabs": text(STUDY, "\t"),
    "semicolons": text(STUDY, ";"),
    "decimal commas": text(STUDY, ";", ","),
    "tabs and decimal commas": text(STUDY, "\t", ","),
    "quoted decimal commas": text(STUDY, ",", ","),
    "all quoted": text(STUDY, quoting=csv.QUOTE_ALL),
    "thousands": CSV.replace("2345678.125", '"2,345,678.125"').replace("1234.5", '"1,234.5"'),
    "German thousands": text(STUDY, ";", ",").replace("2345678,", "2.345.678,").replace("1234,", "1.234,"),
    "French thousands": text(STUDY, ";", ",").replace("2345678,", "2\u202f345\u202f678,"),
    "typographic minus": CSV.replace("-4", "\u22124"),
    "bom": CSV.encode("utf-8-sig"),
    "utf-16": text(STUDY, "\t", lineterminator="\r\n").encode("utf-16"),
    "utf-16 without a bom": CSV.encode("utf-16-le"),
    "windows-1252": CSV.encode("cp1252"),
    "decomposed accents": CSV.replace("ô", "o\u0302"),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "no last newline": CSV.strip(),
    "title": "Plasma study, second batch\nExported by the core facility\n\n" + CSV,
    "padded title": "Plasma study,,,,,\n,,,,,\n" + CSV,
    "separator hint": "sep=;\n" + text(STUDY, ";", ","),
    "empty rows": CSV.replace("S3", "\n,,,,,\nS3") + ",,,,,\n\n",
    "empty columns": text([[None, *row[:4], None, *row[4:], None] for row in STUDY]),
    "padding after a row": CSV.replace("12.5", "12.5,,,"),
    "spaces": CSV.replace(",", " , ").replace("\n", "\u00a0\n"),
    "spaces before quotes": text(STUDY, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "a line break in a cell": CSV.replace("cancer", '"cancer\n"', 1),
    "a line break in a cell, tabs": text(STUDY, "\t").replace("cancer", '"cancer\n"', 1),
    "a null character": CSV.replace("cancer", "can\0cer"),
    "footer": CSV + "Mean,,60,1,2,3\n\nValues are in ng/mL\n",
    "row index": text([[number - 1 if number else None, *row] for number, row in enumerate(STUDY)]),
    "row names from R": text([STUDY[0][1:], *STUDY[1:]], "\t"),
    **{f"missing as {code}": text(STUDY, missing=code) for code in ("NA", "NaN", "#N/A", "n/a", "NULL")},
    "missing as Filtered": CSV.replace("125,,", "125,Filtered,"),
    "gzip": gzip.compress(CSV.encode()),
    "zip": zipped(table=CSV),
    "xlsx": workbook(Data=STUDY),
    "xlsx off the corner": workbook((3, 2), Data=[["Plasma study"], [], *STUDY]),
    "zipped xlsx": zipped(table=workbook(Data=STUDY)),
    "parquet": parquet(),
    "parquet with an index": pd.DataFrame(STUDY[1:], columns=STUDY[0])
    .set_index("sample")
    .rename_axis(None)
    .to_parquet(),
    "gzipped parquet": gzip.compress(parquet()),
    "samples in columns": text(transposed(STUDY)),
    "samples in columns, xlsx": workbook(Data=transposed(STUDY)),
    "long": text(
        [[*STUDY[0][:3], "protein", "value"]]
        + [[*row[:3], name, value] for row in STUDY[1:] for name, value in zip(STUDY[0][3:], row[3:], strict=True)]
    ),
}


@pytest.mark.parametrize("how", SAVED)
def test_gives_the_same_dataset(load, how):
    dataset = load(SAVED[how])
    is_the_study(dataset)
    assert not dataset.warnings


@pytest.mark.parametrize("how", ["csv", "utf-16", "decimal commas", "a line break in a cell", "empty rows", "long"])
def test_block_boundaries_change_nothing(load, monkeypatch, how):
    for size in (1, 9, 40):
        monkeypatch.setattr(text_reader, "BLOCK_BYTES", size)
        is_the_study(load(SAVED[how]))


def test_a_header_with_more_semicolons_than_commas_is_comma_separated(load):
    groups = [";".join(f"P{group}{member:04d}" for member in range(9)) for group in range(30)]
    dataset = load(text([[*groups, "_site"], [1.5] * 30 + ["Berlin"], [2.5] * 30 + ["Kiel"]]))
    same(dataset, ["1", "2"], groups, [[1.5] * 30, [2.5] * 30])


@pytest.mark.parametrize("word", ["µg", "°C", "Crohn\u2019s", "naïve", "Malmö", "José"])
def test_one_accented_letter_far_down_a_windows_file(load, word):
    rows = [["id", "group", "A"], *([f"S{number}", "case", 1.5] for number in range(3000)), ["last", word, 2.5]]
    assert load(text(rows).encode("cp1252")).annotations["group"][-1] == word


def test_another_code_page_is_an_option(load):
    content = "id,group,A\nS1,zdrowy,1.5\nS2,łagodny,2.5\n".encode("cp1250")
    assert load(content, encoding="cp1250").annotations["group"] == ["zdrowy", "łagodny"]
    with pytest.raises(InputError, match="not utf-8 text throughout"):
        load(content, encoding="utf-8")


def test_labels_in_mixed_case_are_one_class(load):
    dataset = load("id,group,genotype,A\na,Control,Aa,1.5\nb,CONTROL ,aa,2\nc,Control,AA,3\nd,case,aa,4\n")
    assert dataset.annotations == {"group": ["Control"] * 3 + ["case"], "genotype": ["Aa", "aa", "AA", "aa"]}
    assert codes(dataset) == ["letter_case"]


@pytest.mark.parametrize(
    ("content", "as_point", "as_comma"),
    [
        ("id\tA\nS1\t1,234\nS2\t12,345\n", [1234, 12345], [1.234, 12.345]),
        ("id;A\nS1;1.234\nS2;987\n", [1.234, 987], [1234, 987]),
    ],
)
def test_an_ambiguous_mark_must_be_settled(load, content, as_point, as_comma):
    with pytest.raises(InputError, match=r"row 2, column 'A'.*decimal mark or separate thousands. Set `decimal`"):
        load(content)
    assert load(content, decimal=".").values[:, 0].tolist() == as_point
    assert load(content, decimal=",").values[:, 0].tolist() == as_comma


@pytest.mark.parametrize("content", ["id;A\nS1;1,5\nS2;2,25\nS3;1.234\n", 'id,A\nS1,1.5\nS2,2.25\nS3,"1,234"\n'])
def test_one_cell_with_the_other_mark_is_not_read_as_thousands(load, content):
    with pytest.raises(InputError, match=r"row 4, column 'A'.*decimal mark is"):
        load(content)


def test_a_workbook_with_numbers_typed_as_text(load):
    assert load(workbook(Data=[["id", "A"], ["S1", 1.234], ["S2", "2,5"]])).values.tolist() == [[1.234], [2.5]]


def test_a_quotation_mark_in_a_tab_separated_description_is_text(load):
    dataset = load('id\tnote\tA\nS1\t5" tube\t1.5\nS2\tnone\t2.5\n')
    assert dataset.annotations["note"] == ['5" tube', "none"]


def test_worksheets_and_archive_members_are_chosen_by_name(load):
    book = workbook(Readme=[["Plasma study"]], Raw=[["id", "A"], ["S1", 1.5]], Final=STUDY)
    assert (load(book).features, codes(load(book))) == (["A"], ["other_worksheets"])
    is_the_study(load(book, sheet="Final"))
    with pytest.raises(InputError, match="Did you mean 'Final'"):
        load(book, sheet="final")
    with pytest.raises(InputError, match="holds 2 files: 'one', 'two'"):
        load(zipped(one="a,b\n", two=CSV))
    is_the_study(load(zipped(one="a,b\n", two=CSV), sheet="two"))


def test_short_rows_are_padded_with_a_warning(load):
    dataset = load("id,A,B,C\nS1,1.5,2.5,3.5\nS2,1.5,2.5\n")
    same(dataset, ["S1", "S2"], ["A", "B", "C"], [[1.5, 2.5, 3.5], [1.5, 2.5, None]])
    assert "Row 3" in dataset.warnings[0].message


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        ("\n\n", "is empty"),
        ("id,A,B\n", "no rows of data"),
        ("just a sentence\nand another\n", "only one column"),
        (CSV.replace("987.5", "987,5"), "Row 4 of upload has more cells than the header's 6"),
        (CSV.replace("12.5", "12.5,,7.7"), "Row 4 of upload has more cells than the header's 6"),
        (SAVED["long"].replace("987.5", "987,5"), "Row 8 of upload has more cells"),
        (CSV.replace("S3", '"S3'), "Line 4 of upload has a quotation mark"),
        (CSV + CSV, "Row 6 of upload repeats the header"),
        ("S1,case,1.5,2.5\nS2,case,3.5,4.5\nS3,case,1,2\nS4,well,3,4\n", "looks like data"),
        (SAVED["gzip"][:-12], "cannot be unpacked"),
        (SAVED["xlsx"][:-50], "cannot be unpacked"),
        (SAVED["parquet"][:-50], "not a sound Parquet file"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "cannot be opened as a workbook"),
        (b"%PDF-1.7\n" + bytes(range(256)) * 9, "not text, a workbook or Parquet"),
        ("id,A\nS1,\nS2,NA\n", "Every value in the file is missing"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_broken_file_is_refused_with_its_cause(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_small_tables_can_be_read_as_text(tmp_path):
    (path := tmp_path / "map").write_text("P02768\tALB\nP02741\tCRP\n")
    assert read_text_table(path, "map", header=False) == {"column 1": ["P02768", "P02741"], "column 2": ["ALB", "CRP"]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_gene_sets_are_decoded_like_tables(encoding):
    gene_sets = read_gene_sets("Sjögren syndrome\tR-1\tTRIM21\tSSB\r\n".encode(encoding))
    assert (gene_sets.names, gene_sets.members) == (["Sjögren syndrome"], [["SSB", "TRIM21"]])
