"""Small files, written as other programs would."""

import csv
import io

import numpy as np
import xlsxwriter

STUDY = [
    ["sample", "diagnosis", "age", "ALB", "APOA1;APOA2", "CRP"],
    ["007", "contrôle", 61.5, 1234.5, 0.25, 3.0],
    ["S2", "cancer", 48, 2345678.125, None, -4.75],
    ["S3", "contrôle", None, 987.5, 1.5e-12, 12.5],
    ["S4", "cancer", 70, 1.125, 0.1234567890123456, 0.0],
]


def text(rows, separator=",", mark=".", missing="", **dialect):
    def cell(value):
        return missing if value is None else value if isinstance(value, str) else repr(value).replace(".", mark)

    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=separator, **{"lineterminator": "\n"} | dialect)
    writer.writerows([map(cell, row) for row in rows])
    return stream.getvalue()


def workbook(corner=(0, 0), **sheets):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"strings_to_formulas": False, "strings_to_urls": False}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(corner[0] + number, corner[1], row)
    return stream.getvalue()


def tabs(table):
    """A tab-separated file, from lines whose cells are separated by ` | `."""
    return "".join(
        "\t".join(map(str.strip, f" {line.strip()} ".split(" |"))) + "\n" for line in table.strip().split("\n")
    )


def transposed(rows):
    return [list(column) for column in zip(*rows, strict=True)]


def same(dataset, samples, features, values):
    assert (dataset.samples, dataset.features) == (samples, features)
    np.testing.assert_array_equal(dataset.values, np.array(values, dtype=float))


def is_the_study(dataset):
    same(dataset, ["007", "S2", "S3", "S4"], STUDY[0][3:], [row[3:] for row in STUDY[1:]])
    assert dataset.annotations == {"diagnosis": ["contrôle", "cancer"] * 2, "age": ["61.5", "48", None, "70"]}


def codes(dataset):
    return [warning.code for warning in dataset.warnings]


def dropped(dataset):
    return {item["reason"]: item["count"] for item in dataset.details["dropped"]}
