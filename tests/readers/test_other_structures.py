"""A table of another structure is read rightly or refused, and the remedy that a refusal names works."""

import bz2
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

import panelsift
from panelsift.audit import audit_dataset
from panelsift.base.errors import InputError
from tests.readers.files import STUDY, codes, is_the_study, same, text, transposed, workbook
from tests.readers.test_columns import IDS, PROTEINS, N, table

RNG = np.random.default_rng(0)


def refusal(load, *files, **options):
    with pytest.raises(InputError) as caught:
        load(*files, **options)
    return caught.value


def plate(title, scale):
    rows = [[f"w{row}", scale * 1.5, scale * (row + 0.5), 300 + row] for row in range(3)]
    return [["DataType:", title], ["Sample", "IL6", "TNF", "Total Events"], *rows, []]


@pytest.mark.parametrize("save", [text, lambda rows: text(rows, ";", ","), lambda rows: workbook(Data=rows)])
def test_one_of_several_tables_is_chosen_by_its_header(load, save):
    content = save(
        [["Program", "reader"], ["Build", 4.2], [], *plate("Median", 1), *plate("Result", 10), *plate("Count", 2)]
    )
    error = refusal(load, content)
    chosen = load(content, header_row=int(re.search(r"row (\d+), under 'DataType: Result'", str(error))[1]))
    same(chosen, ["w0", "w1", "w2"], ["IL6", "TNF"], [[15, 5], [15, 15], [15, 25]])
    assert (error.field, chosen.details["file"]["other_tables"]) == ("header_row", [5, 17])


def test_a_second_table_far_down_is_found(load):
    def block(start, samples):
        return [["Gene", *samples], *([f"G{start + row}", *[1.5] * len(samples)] for row in range(600)), []]

    content = text(block(0, [f"a{at}" for at in range(100)]) + block(600, [f"b{at}" for at in range(100)]))
    assert "row 603" in str(refusal(load, content))
    assert load(content, header_row=603).samples[0] == "b0"


def test_a_second_table_right_under_the_first(load):
    assert "Row 3 of upload is a second header" in str(refusal(load, "Gene,a,b\nCRP,1.5,2.5\nGene,c,d\nHP,1.5,2.5\n"))


def test_a_long_block_of_settings_is_passed_over(load):
    is_the_study(load(text([[f"setting {at}", at] for at in range(60)] + [[], *STUDY])))
    assert load(
        "# one, two; three\n" * 60 + text(table() + [[f"Z{at}", *[1.5] * 4] for at in range(20)], "\t")
    ).features == list(PROTEINS)


def test_long_ids_and_long_padding_leave_the_columns_as_they_are(load):
    ids = [";".join(f"P{10000 + 200 * row + at}" for at in range(150 - row)) for row in range(30)]
    assert load(text([["Protein", "a", "b"], *([name, 1.5, 2.5] for name in ids)], "\t")).features == ids
    is_the_study(load(text(STUDY) + "," * 400_000))


def test_a_label_called_gene_does_not_turn_the_table(load):
    assert load(text(table(gene=["BRCA1", "BRCA2"] * 6))).samples == IDS
    assert load("#1.2\n2\t2\nName\tDescription\ta\tb\nCRP\tna\t1.5\t2.5\nHP\tna\t3.5\t4.5\n").samples == ["a", "b"]


@pytest.mark.parametrize(
    "head",
    [
        '!Series_title\t"Sera"\n\n!Sample_title\ta\tb\n!Sample_zip\t12345\t12345\n!Sample_group\till\twell\n'
        "!series_matrix_table_begin\nID_REF\tGSM1\tGSM2\n",
        "^DATABASE = Geo\n" + "!note = one, two\n" * 50 + "!dataset_table_begin\nID_REF\ta\tb\n",
    ],
    ids=["series matrix", "soft"],
)
def test_geo_files(load, head):
    content = head + "CRP\t1.5\t2.5\nHP\t3.5\t4.5\n!table_end\n"
    row = re.search(r"GEO.*`header_row` to (\d+)", str(refusal(load, content)))[1]
    same(load(content, header_row=int(row)), ["a", "b"], ["CRP", "HP"], [[1.5, 3.5], [2.5, 4.5]])


def test_measurements_behind_a_worksheet_of_settings(load):
    book = workbook(Settings=[["channel", "a", "b"], ["threshold", 0.5, 0.5]], Data=table())
    assert refusal(load, book).field == "sheet"
    chosen = load(book, sheet="Data")
    assert (chosen.samples, chosen.details["file"]["other_worksheets"], codes(chosen)) == (IDS, ["Settings"], [])


@pytest.mark.parametrize("name", ["{kind}_{sample}", "{sample} {kind}"])
def test_several_quantities_for_each_sample(load, name):
    header = [name.format(kind=kind, sample=sample) for kind in ("psm_count", "Area") for sample in "ab"]
    content = text([["Gene", *header], ["CRP", 1, 2, 10.5, 20.5]])
    assert "'psm_count', 'Area'" in str(refusal(load, content))
    chosen = load(content, quantity="Area")
    same(chosen, ["a", "b"], ["CRP"], [[10.5], [20.5]])
    assert chosen.details["columns"]["other_quantities"] == ["psm_count"]


@pytest.mark.parametrize("column", ["Compound", "what"])
def test_a_long_table_under_unknown_names(load, column):
    rows = [[f"t{tube}", "ab"[tube % 2], name, tube + 0.5] for tube in range(4) for name in ("IL6", "TNF", "CRP")]
    content = text([["tube", "group", column, "ng"], *rows])
    assert "as in a long table" in str(refusal(load, content))
    assert load(content, layout="long", sample_id="tube", feature_id=column, quantity="ng").values.shape == (4, 3)
    assert load(content, layout="samples_in_rows").values.shape == (12, 1)


def test_visits_of_the_same_people_are_no_long_table(load):
    rows = [[f"p{person}", f"v{visit}", person + 0.5] for person in range(4) for visit in range(3)]
    assert load(text([["patient", "visit", "CRP"], *rows])).values.shape == (12, 1)


def test_hundreds_of_unlabelled_samples_with_a_handful_of_features(load):
    content = text([["", "x", "z", "about"], *([f"G{row}", 1.5, row + 0.5, f"kinase {row}"] for row in range(300))])
    assert "300 samples" in str(refusal(load, content))
    assert load(content, layout="samples_in_columns").samples == ["x", "z"]


def test_the_rule_that_chose_the_layout_is_on_record(load):
    rules = [load(text(rows)).details["columns"]["layout_rule"] for rows in (STUDY, transposed(STUDY))]
    assert rules == ["a column describes samples", "a row of labels"]


MANY = {f"G{at}A": RNG.normal(20, 2, N).tolist() for at in range(20)}


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        *(
            (name, PROTEINS["ALB"], "unit")
            for name in ("tau [ng/L]", "CEA (µg/l)", "urea_mmol_L", "HbA1c (%)", "A/B ratio")
        ),
        ("taken", [20230105 + 100 * (at % 12) for at in range(N)], "dates"),
        ("taken", [5012023 + 2_000_000 * at for at in range(N)], "dates"),
        ("taken", [45000 + 17 * at for at in range(N)], "dates"),
        ("taken", [1_690_000_000 + 90_017 * at for at in range(N)], "dates"),
        ("taken", [230101 + 2 * at for at in range(N)], "dates"),
        ("taken", [45000.25 + 17 * at for at in range(N)], "dates"),
        ("born", [1940 + 3 * at for at in range(N)], "dates"),
        ("region", [10115] * N, "whole numbers"),
        ("region", [10115, 80331, 20095] * 4, "whole numbers"),
    ],
)
@pytest.mark.parametrize("turn", [list, transposed])
def test_a_column_of_another_kind_is_set_aside(load, name, cells, reason, turn):
    content = text(turn(table(**{"group": ["a", "b"] * 6, **MANY, name: cells})))
    dataset = load(content)
    assert (dataset.details["columns"]["annotations"][name], codes(dataset)) == (reason, ["columns_set_aside"])
    assert dataset.numbers(name).tolist() == cells
    assert name in load(content, features=[name]).features


def test_features_that_all_have_units_stay(load):
    names = [f"{name} (pg/mL)" for name in PROTEINS]
    assert load(text([["sample", *names], *table()[1:]])).features == names


def test_codes_among_rounded_intensities(load):
    rfu = {f"G{at}A": RNG.integers(300, 4000, N).tolist() for at in range(60)}
    assert list(load(text(table(VL=[0, 1, 2, 3] * 3, **rfu))).annotations) == ["VL"]


def test_the_columns_of_a_survival_outcome_can_be_used(load):
    times, events = [at + 0.5 for at in range(N)], [0, 1] * 6
    columns = {
        "time": times,
        "months": times,
        "os_days": times,
        "fu": times,
        "event": events,
        "status": events,
        "ev": events,
    }
    dataset = load(text(table(**columns), ";", ","))
    assert {name: dataset.numbers(name).tolist() for name in columns} == columns


@pytest.mark.parametrize("name", ["2023-09-02", "2-Sep", "Jul-89", "02.09.2023", "45171"])
def test_names_that_a_spreadsheet_changed_are_pointed_out(load, name):
    assert codes(load(text(table(**MANY, **{name: PROTEINS["ALB"]})))) == ["names_changed_to_dates"]


def test_blanks_that_share_a_name_can_be_dropped(load):
    content = "Sample ID,IL6\nBlank,0.5\na,1.5\nBlank,OOR <\nb,2.5\n"
    assert "`drop_samples`" in str(refusal(load, content))
    same(load(content, drop_samples=["Blank"]), ["a", "b"], ["IL6"], [[1.5], [2.5]])


def test_starred_numbers_and_rows_of_limits(load):
    dataset = load("sample;IL6\nLOD;0,1\na;*18,43\nb;2,5*\nc;3,5\n")
    same(dataset, ["a", "b", "c"], ["IL6"], [[18.43], [2.5], [3.5]])
    assert codes(dataset) == ["flagged_numbers"]


@pytest.mark.parametrize(("marker", "is_low"), [("<LOD", True), ("n.d.", True), ("< 0.5", True), ("lost", False)])
def test_a_marker_can_say_that_a_value_is_low(load, marker, is_low):
    assert load(f"sample,A\na,1.5\nb,{marker}\n", missing_values=[marker]).below_limit is is_low
    assert not load("sample,A\na,1.5\nb,\n", missing_values=[marker]).below_limit


def test_a_sound_file_in_another_packing_is_not_called_damaged(load):
    assert "packed with bzip2" in str(refusal(load, bz2.compress(text(STUDY).encode())))


@pytest.mark.parametrize("endings", ["NT", "12"])
def test_the_subject_pattern_that_the_audit_advises_works(load, endings):
    people = RNG.normal(25, 1, (12, 40))
    rows = [
        [f"C3X-{400 + 37 * at:05}-{end}", *(person + RNG.normal(0, 0.2, 40)).tolist()]
        for at, person in enumerate(people)
        for end in endings
    ]
    content = text([["sample", *(f"G{at}A" for at in range(40))], *rows])
    advice = " ".join(item.message for item in audit_dataset(load(content)).replicates)
    dataset = load(content, subject_pattern=re.search("subject_pattern '(.*?)'", advice)[1])
    assert len(set(dataset.column("subject"))) == 12


FRAME = pd.DataFrame(STUDY[1:], columns=STUDY[0])


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.set_index("sample"),
        FRAME.set_index("sample").rename_axis(None).convert_dtypes(),
        FRAME.astype({"diagnosis": "category"}).set_axis([7, 3, 9, 1]),
        FRAME.set_index("sample").T,
        pl.from_pandas(FRAME),
    ],
    ids=["plain", "index", "nullable", "shuffled", "turned", "polars"],
)
def test_a_data_frame_is_read_like_a_file(frame):
    dataset = panelsift.read(frame)
    same(dataset, ["007", "S2", "S3", "S4"], STUDY[0][3:], [row[3:] for row in STUDY[1:]])
    assert dataset.column("age") == ["61.5", "48", None, "70"]


def test_a_data_frame_can_be_the_sample_sheet():
    dataset = panelsift.read(FRAME[["sample", "ALB"]], samples=FRAME[["sample", "diagnosis"]][::-1])
    assert dataset.annotations == {"diagnosis": ["contrôle", "cancer"] * 2}
    with pytest.raises(InputError, match="not a ndarray"):
        panelsift.read(np.ones((3, 3)))


def test_features_are_found_by_gene_or_accession(load):
    dataset = load(
        "Protein,Gene,a,b\nP10636;P10636-8,MAPT,1.5,2.5\nP10643,C7,1.5,2.5\nA0A0G2JMX7;Q99999-2,MAPT,1.5,2.5\n"
    )
    assert dataset.matches("mapt") == ["P10636;P10636-8", "A0A0G2JMX7;Q99999-2"]
    assert [dataset.resolve(name) for name in ("P10636-2", "Q99999", "C7")] == [
        dataset.features[at] for at in (0, 2, 1)
    ]
    with pytest.raises(InputError, match="'MAPT' matches 2 features"):
        dataset.resolve("MAPT")
    with pytest.raises(InputError, match=r"no feature 'P10644'\. No id"):
        dataset.resolve("P10644")
