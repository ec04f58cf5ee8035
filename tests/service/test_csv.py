import csv
import io
import json

import numpy as np
import pytest

from panelsift.base.table import Table
from panelsift.experiments.enrichment import Pathway
from panelsift_api.csv_export import flat_csv, matrix_csv, rows_csv, table_csv
from tests.service.helpers import Project

FORMULAS = ["=SUM(A1)", "+1", "-2+3", "@cmd", "\t1", " =1", "-1e3*A1", '=1,"2"\n3']
PLAIN = ["007", "9720.0", "a=b", "P1;P2", 'say "so", twice\n', "-1.5", "β"]


def parsed(chunks):
    return list(csv.reader(io.StringIO("".join(chunks), newline="")))


@pytest.mark.parametrize("name", FORMULAS + PLAIN)
def test_a_name_stays_text_wherever_it_stands_and_a_negative_number_stays_a_number(name):
    shown = f"'{name}" if name in FORMULAS else name
    matrix = matrix_csv(iter([name]), ["other", name], [np.array([[-1.5, np.nan]])])
    assert parsed(matrix) == [["sample", "other", shown], [shown, "-1.5", ""]]

    columns = {"one": np.array([0]), "many": np.array([[0, 1, -1]], np.int16), name: np.array([-2e-30])}
    table = Table(columns, {"one": [name], "many": [name, "B"]})
    header, (one, many, number) = parsed(table_csv([table]))
    assert (header, one, float(number)) == (["one", "many", shown], shown, -2e-30)
    assert many == ("'" if name.startswith("-") and name in PLAIN else "") + f"{shown} | B"

    rows = [{name: name, "list": [name], "deep": {"number": -1e-7, "none": None}}]
    assert parsed(flat_csv(lambda: rows, Pathway)) == [
        [shown, "list", "deep.number", "deep.none"],
        [shown, shown, "-1e-07", ""],
    ]


@pytest.mark.parametrize("name", ["a;=1+1", "a; @cmd", 'a;"=1+1', "a\t+1", "a\n=1+1", "=1;=2;-3+4", ";=1"])
@pytest.mark.parametrize("separator", ",;\t")
def test_no_cell_is_a_formula_however_a_spreadsheet_splits_the_lines(name, separator):
    text = "".join(rows_csv(["id", name], [[{"id": "x", name: name}]]))
    cells = [cell for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator) for cell in row]
    assert not [cell for cell in cells if cell.strip('" ').startswith(("=", "+", "-", "@"))]
    assert parsed([text])[1][1].replace("'", "") == name


def test_a_long_table_comes_in_pieces_with_the_same_numbers_as_its_json():
    scores = np.random.default_rng(0).random(300_000, dtype=np.float32)
    scores[:2] = np.inf, np.nan
    table = Table({"rank": np.arange(len(scores)), "score": scores})
    chunks = list(table_csv([table]))
    assert len(chunks) > 3
    rows = parsed(chunks)[1:]
    assert [int(rank) for rank, _ in rows] == list(range(len(scores)))
    assert [float(score) if score else None for _, score in rows[:99]] == [
        row["score"] for row in table.rows(slice(99))
    ]


def test_only_warnings_are_written_as_warnings():
    columns = {"code": {"type": "number"}, "message": {"type": "category"}, "age": {"type": "number"}}
    row = {"annotations": columns, "warnings": [{"code": "a", "message": "One."}, {"code": "b", "message": "Two."}]}
    _, (annotations, warnings) = parsed(rows_csv(list(row), [[row]]))
    assert (json.loads(annotations), warnings) == (columns, "a: One. | b: Two.")


def test_an_empty_list_has_the_header_of_a_full_one(embedded):
    project = Project(embedded)

    def lines(features):
        spec = project.spec({"kind": "enrichment"}, gene_sets_id=project.gene_sets_id, features=features)
        return project.http.get(f"/v1/experiments/{project.finish(spec)}/pathways?format=csv").text.splitlines()

    header, _ = lines(["MARKER1", "MARKER2"])
    assert lines(["PROT0010", "PROT0011"]) == [header]
