"""Which columns are features, annotations and ids, and along which side the samples lie."""

import numpy as np
import pytest

from panelsift.base.errors import InputError
from tests.readers.files import codes, same, text, transposed, workbook

N = 12
IDS = [f"S{number}" for number in range(N)]
RNG = np.random.default_rng(0)
PROTEINS = {name: RNG.lognormal(9, 1, N).round(2).tolist() for name in ("ALB", "CRP", "TTR", "APOE")}


def table(**columns):
    return transposed([[name, *cells] for name, cells in ({"sample": IDS} | columns | PROTEINS).items()])


@pytest.mark.parametrize(
    "name",
    [
        *("_t-tau [ng/L]", "age", "AGE", "Age (years)", "age at diagnosis", "Run", "replicate", "BioReplicate"),
        *("batch2", "Plate_ID", "BMI", "injection order", "label", "class4", "Gleason score", "time_point"),
        *("patient_id", "OS_months", "OS_time", "PFS", "BMI(kg/m2)", "Storage time(h)", "Age_y", "Weight_g"),
        *("Gestational week", "Freeze-thaw cycles"),
    ],
)
def test_a_numeric_column_named_for_samples_is_an_annotation(load, name):
    dataset = load(text(table(**{name: [20.5 + number for number in range(N)]})))
    assert (dataset.features, dataset.annotations[name][:2]) == (list(PROTEINS), ["20.5", "21.5"])
    assert dataset.details["columns"]["annotations"] == {name: "name"}


def test_proteins_with_suspicious_names_stay_features(load):
    names = ["AGER", "SET", "RAN", "BMI1", "ID1", "ID2", "BID", "RUNX1", "REST", "TIMELESS", "GC", "PSA"]
    names += ["NONO", "CLASP1", "WAS", "IMPACT", "MAX", "NODAL", "SELL", "9720.0"]
    names += ["Testin", "Centerin", "NRAGE", "EFS", "OS9", "OSM", "iNOS", "Factor H", "Factor D", "Lp(a)"]
    names += ["Sex hormone-binding globulin", "High mobility group protein B1", "HLA class I", "Tumor necrosis factor"]
    assert load(text(table(**dict.fromkeys(names, PROTEINS["ALB"])))).features == [*names, *PROTEINS]


@pytest.mark.parametrize(
    "cells", [[0, 1] * 6, [-1, 1] * 6, [1, 2, 3] * 4, [None, 0, 1] * 4, RNG.permutation(N).tolist(), range(1, N + 1)]
)
def test_codes_and_row_counts_are_annotations_whatever_their_name(load, cells):
    content = text(table(AD=list(cells)))
    dataset = load(content)
    assert (dataset.features, codes(dataset)) == (list(PROTEINS), ["columns_set_aside"])
    assert dataset.annotations["AD"] == [None if cell is None else str(cell) for cell in cells]
    assert load(content, features=["AD"]).features == ["AD", *PROTEINS]


@pytest.mark.parametrize("name", ["Factor 8", "SET7", "NO", "OS", "y"])
def test_a_name_with_two_meanings_is_settled_by_its_values(load, name):
    assert load(text(table(**{"x": PROTEINS["CRP"], name: PROTEINS["ALB"]}))).features == ["x", name, *PROTEINS]
    assert list(load(text(table(**{"x": PROTEINS["CRP"], name: [20, 30] * 6}))).annotations) == [name]


def test_small_whole_numbers_in_a_series_of_measurements_are_measurements(load):
    columns = {"1": [1, 2] * 6, "2": range(N), "3": PROTEINS["ALB"], "4": PROTEINS["CRP"]}
    dataset = load(text(table(**{f"f{number}": cells for number, cells in columns.items()})))
    assert (dataset.features[:4], codes(dataset)) == (["f1", "f2", "f3", "f4"], [])
    unnamed = load(text(table(**{f"V{number}": cells for number, cells in columns.items()})))
    assert list(unnamed.annotations) == ["V1", "V2"]


@pytest.mark.parametrize("header", ["tube", "name"])
def test_a_slip_in_the_ids_is_refused_whatever_their_column_is_called(load, header):
    content = text([[header, *table()[0][1:]], *table()[1:], table()[3]])
    with pytest.raises(InputError, match="Duplicate sample id 'S2', in rows 4 and 14"):
        load(content)
    assert not load(content, annotations=[header]).has_ids


@pytest.mark.parametrize(
    ("content", "features"),
    [
        ("B,A,group\n1042,1.5,a\n2007,2.5,b\n", ["B", "A"]),
        ("B,group,A\n1042,a,150\n2007,b,250\n", ["B", "A"]),
        ("f1,group,f2\n1042,a,1.5\n2007,b,2.5\n", ["f1", "f2"]),
    ],
)
def test_whole_intensities_in_the_first_column_are_no_ids(load, content, features):
    assert load(content).features == features


def test_small_counts_are_features_in_a_table_of_counts(load):
    counts = np.random.default_rng(1).poisson(np.geomspace(0.2, 30, 200), (N, 200))
    rows = [["sample", *(f"G{number}" for number in range(200))], *zip(IDS, *counts.T.tolist(), strict=True)]
    np.testing.assert_array_equal(load(text(rows)).values, counts)


@pytest.mark.parametrize(
    "cells",
    [
        [1.5, 2.5, "oops", *[3.5] * 9],
        [1.5, None, "oops", *[None] * 9],
        [1.5, 2.5, *["absent"] * 10],
        [12, 7, *["absent"] * 10],
        [12, None, "undetected", *["Low"] * 9],
        [3, None, "ND", "undetected", *["Low"] * 8],
        [None, None, *["<LOD"] * 10],
        [None, None, *["<0.5", "n.d."] * 5],
    ],
)
@pytest.mark.parametrize("save", [text, lambda rows: workbook(Data=rows)])
def test_a_protein_with_bad_cells_is_an_error_and_never_an_annotation(load, cells, save):
    with pytest.raises(InputError, match=f"row 4, column 'IL6' of upload holds '{cells[2]}'"):
        load(save(table(IL6=cells)))
    with pytest.raises(InputError, match="row 2, column 'S2'"):
        load(save(transposed(table(IL6=cells))))


def test_options_settle_what_a_column_is(load):
    content = text(table(IL6=[1.5, *["<LOD"] * 11], MMSE3=PROTEINS["ALB"], tnm=["2a", "2b", 1] * 4))
    dataset = load(content, missing_values=["<lod"], annotations=["MMSE3"])
    assert (dataset.features, list(dataset.annotations)) == (["IL6", *PROTEINS], ["MMSE3", "tnm"])
    assert np.isnan(dataset.values[1:, 0]).all()
    for option in ({"annotations": ["mmse3"]}, {"sample_id": "mmse3"}, {"features": ["mmse3"]}):
        with pytest.raises(InputError, match="Did you mean 'MMSE3'"):
            load(content, **option)


def test_infinity_is_never_stored(load):
    dataset = load("id,A,B\nS1,Inf,1e999\nS2, -inf ,2.5\n")
    same(dataset, ["S1", "S2"], ["A", "B"], [[None, None], [None, 2.5]])
    assert codes(dataset) == ["infinite_values"]


def test_zeros_an_empty_sample_and_a_protein_never_detected_are_kept(load):
    dataset = load("id,group,A,B\nS1,a,0,\nS2,b,,\nS3,a,2.5,\n")
    same(dataset, ["S1", "S2", "S3"], ["A", "B"], [[0, None], [None, None], [2.5, None]])


@pytest.mark.parametrize(
    ("content", "samples", "has_ids"),
    [
        ("group,A\na,1.5\nb,2.5\na,3.5\n", ["1", "2", "3"], False),
        (",group,A\n0,a,1.5\n1,b,2.5\n", ["0", "1"], False),
        (",group,A\nx7,a,1.5\nx9,b,2.5\n", ["x7", "x9"], True),
        ("A,patient_id,Sample Name\n1.5,p1,007\n2.5,p2,1.0\n", ["007", "1.0"], True),
        ("patient_id,A\np1,1.5\np1,2.5\n", ["1", "2"], False),
        ("tube,group,A\nt1,a,1.5\nt2,b,2.5\n", ["t1", "t2"], True),
        ("tube,A,group\n007,150,a\n012,250,b\n", ["007", "012"], True),
        ("tube,group,A\n1042,a,1.5\n2007,b,2.5\n", ["1042", "2007"], True),
        ("tube,group,A\n101,a,15\n102,b,25\n103,a,35\n", ["101", "102", "103"], True),
    ],
)
def test_the_id_column_is_recognised(load, content, samples, has_ids):
    dataset = load(content)
    assert (dataset.samples, dataset.has_ids, dataset.features) == (samples, has_ids, ["A"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("sample,A\nS1,1.5\nS2,2.5\nS1,3.5\n", "Duplicate sample id 'S1', in rows 2 and 4"),
        ("sample,g,A\nS1,a,1.5\n,b,2.5\n", "Row 3 of upload has no sample id"),
        ("sample,A,B,A\nS1,1.5,2.5,3.5\n", "Duplicate feature name 'A', in columns 2 and 4"),
        ("gene,S1,S2\nALB,1.5,2.5\nALB,3.5,4.5\n", "Duplicate feature name 'ALB', in rows 2 and 3"),
        ("sample,group,age\nS1,a,50\nS2,b,60\n", "no measurements.*goes in `samples`"),
        ("sample,protein,value\nS1,A,1.5\nS2,A,2\nS1,A,2.5\n", "'S1' has different values for 'A'.*rows 2 and 4"),
        ("sample,protein,value\nS1,A,1.5\nS2,A,x\n", "row 3, column 'value'"),
        ("sample,protein,value\nS1,A,1.5\n,A,2.5\n", "row 3, column 'sample'.*no sample id"),
        ("sample,protein,value\nS1,A,1.5\nS1,,2.5\n", "row 3, column 'protein'.*no feature name"),
        ("sample,protein,area,intensity\nS1,A,1.5,2\nS1,B,1,2\n", "Choose one with `quantity`"),
        (
            "sample,group,protein,value\nS1,a,A,1\nS1,b,B,2\nS2,a,A,1\nS3,a,A,1\nS4,a,A,1\n",
            "several values in column 'group'",
        ),
    ],
)
def test_bad_tables_are_refused_by_place(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


@pytest.mark.parametrize(
    "content",
    [
        "Protein,a,b\nP02768,1.5,2.5\nP02741,3.5,4.5\n",
        "Gene,Protein ID,a,b\nALB,P02768,1.5,2.5\nCRP,P02741,3.5,4.5\n",
        ",a,b\nP02768,1.5,2.5\nP02741,3.5,4.5\n",
        "Accession,Gene,Description,# Peptides,a,b,p-value\nP02768,ALB,Albumin,41,1.5,2.5,0.1\n"
        "P02741,CRP,CRP,7,3.5,4.5,1\n",
        "name,D:\\raw\\a.raw,D:\\raw\\b.raw\nP02768,1.5,2.5\nP02741,3.5,4.5\n",
    ],
)
def test_samples_in_columns_are_recognised(load, content):
    dataset = load(content)
    same(dataset, ["a", "b"], ["P02768", "P02741"], [[1.5, 3.5], [2.5, 4.5]])
    assert dataset.feature_info["accession"] == ["P02768", "P02741"]


@pytest.mark.parametrize("names", [("protein", "concentration"), ("mass", "area")])
def test_a_wide_table_with_the_names_of_a_long_one_is_still_wide(load, names):
    rows = table(**dict.fromkeys(names, PROTEINS["ALB"]))
    assert load(text(rows)).features == [*names, *PROTEINS]
    with pytest.raises(InputError, match="Set `layout`"):
        load(text([["patient", *rows[0][1:]], *([f"p{number // 2}", *row[1:]] for number, row in enumerate(rows[1:]))]))


def test_a_sample_whose_every_cell_is_bad_is_no_row_of_labels(load):
    with pytest.raises(InputError, match="row 2, column 'A'"):
        load("sample,A,B\nS1,failed,failed\nS2,1.5,2.5\nS3,3.5,4.5\n")


def test_a_transposed_table_gives_the_same_dataset(load):
    rows = table(diagnosis=["ill", "well"] * 6, AD=[0, 1] * 6, age=range(40, 52), clinic=["north", "south"] * 6)
    assert load(text(transposed(rows))).sha256 == load(text(rows)).sha256


def test_the_sheet_or_an_option_settles_the_layout(load):
    content = ",x,z\nu,1.5,2.5\nv,3.5,4.5\n"
    assert (load(content).samples, codes(load(content))) == (["u", "v"], ["layout_assumed"])
    assert load(content, layout="samples_in_columns").samples == ["x", "z"]
    assert load(content, "id,group\nx,a\nz,b\n").samples == ["x", "z"]
    assert load(content, "id,group\nu,a\nv,b\n").samples == ["u", "v"]


def test_a_long_table_with_its_own_names(load):
    content = "tube,what,ng,site\nt1,A,1.5,x\nt2,A,2.5,y\nt1,B,0,X\n"
    dataset = load(content, sample_id="tube", feature_id="what", quantity="ng")
    same(dataset, ["t1", "t2"], ["A", "B"], [[1.5, 0], [2.5, None]])
    assert dataset.annotations == {"site": ["x", "y"]}
    same(load("tube,what,ng\nt1,A,1.5\nt2,A,2.5\n", layout="long"), ["t1", "t2"], ["A"], [[1.5], [2.5]])
    with pytest.raises(InputError, match="Set `sample_id`, `feature_id` and `quantity`"):
        load(content, layout="long")


@pytest.mark.parametrize("header", ["Proband", "MRN", "tube"])
@pytest.mark.parametrize("ids", [range(1001, 1013), range(1012, 1000, -1), [*range(1001, 1007), *range(1009, 1015)]])
def test_serial_numbers_are_ids_when_the_label_comes_last(load, header, ids):
    columns = {header: ids} | PROTEINS | {"group": ["a", "b"] * 6}
    dataset = load(text(transposed([[name, *cells] for name, cells in columns.items()])))
    assert (dataset.samples, dataset.features) == (list(map(str, ids)), list(PROTEINS))


@pytest.mark.parametrize("titles", [("Mean", "SD"), ("Average", "CV%"), ("Mean", "Std Dev", "Min", "MAX", "n")])
def test_statistics_under_the_table_are_no_samples(load, titles):
    assert load(text(table() + [[title, *[1.5] * 4] for title in titles])).samples == IDS


def test_initials_and_proteins_in_the_last_row_are_no_statistics(load):
    assert load("sample,A,B\nJB,1.5,2.5\nSD,3.5,4.5\nMean,2.5,3.5\n").samples == ["JB", "SD"]
    assert load("gene,S1,S2\nALB,1.5,2.5\n\nMAX,3.5,4.5\nTotal,5,7\n").features == ["ALB", "MAX"]


def protein_rows(header, **constants):
    rng = np.random.default_rng(0)
    rows = ([f"P{12300 + row}", *(constants.get(name, rng.normal(25, 2)) for name in header)] for row in range(30))
    return text([["Protein", *header], *rows])


@pytest.mark.parametrize(
    "added",
    [
        ["NumberPSM", "MaxPepProb", "ReferenceIntensity"],
        ["logFC", "AveExpr", "t", "P.Value", "adj.P.Val", "B"],
        ["Mean_Control", "SD_Control", "Case mean", "log2 ratio", "logFC_case_vs_control"],
    ],
)
def test_statistics_beside_the_samples_are_no_samples(load, added):
    samples = ["S1", "S2", "SD_1", "CV_2"]
    dataset = load(protein_rows(samples + added))
    assert (dataset.samples, dataset.details["columns"]["not_samples"]) == (samples, added)


@pytest.mark.parametrize("samples", [["A", "B", "F"], ["Ratio H/L a", "Ratio H/L b"], ["Mean_a", "Mean_b"]])
def test_samples_with_names_like_statistics_stay(load, samples):
    assert load(protein_rows([*samples, "logFC", "p-value"])).samples == samples


def test_initials_are_samples_if_they_resemble_the_others_or_are_in_the_sheet(load):
    initials = ["JB", "AK", "P", "Q", "MW", "CV", "RT"]
    assert load(protein_rows(initials)).samples == initials
    assert load(protein_rows(["A", "B", "MW", "P"], MW=66.5, P=0.01)).samples == ["A", "B"]
    content = protein_rows(["S1", "S2", "MW"])
    assert (load(content).samples, codes(load(content))) == (["S1", "S2"], ["columns_set_aside"])
    assert load(content, "id,group\nS1,a\nS2,b\nMW,a\n").samples == ["S1", "S2", "MW"]


def test_a_long_table_may_have_many_columns(load):
    header = ["sample", "protein", "value", *(f"c{number}" for number in range(200))]
    rows = [["S1", "A", 1.5, *[1] * 200], ["S1", "B", 2.5, *[1] * 200]]
    same(load(text([header, *rows]), layout="long"), ["S1"], ["A", "B"], [[1.5, 2.5]])


WIDE = np.random.default_rng(2).normal(12, 1, (24, 40))
AGES = np.random.default_rng(3).integers(40, 90, 24)


@pytest.mark.parametrize(
    ("values", "cells"),
    [
        (WIDE, AGES),
        (WIDE, [10, 12] * 12),
        (2**WIDE, AGES * 3),
        ((2**WIDE).round(), 45000 + 9 * AGES),
        ((2**WIDE).round(), 1900 + AGES),
        ((2**WIDE).round(), np.arange(301, 325)),
    ],
    ids=["age among logs", "codes", "id among intensities", "days", "years", "run order"],
)
def test_whole_numbers_unlike_the_measurements_are_annotations(load, values, cells):
    proteins = [f"G{number}X" for number in range(40)]
    rows = ([f"S{row}", *values[row].tolist(), int(cell)] for row, cell in enumerate(cells))
    dataset = load(text([["sample", *proteins, "Wert"], *rows]))
    assert (dataset.features, codes(dataset)) == (proteins, ["columns_set_aside"])


@pytest.mark.parametrize("doublings", [0, 12])
def test_a_protein_that_lost_its_fractions_stays_a_feature(load, doublings):
    values = np.c_[2**WIDE, (2 ** (WIDE[:, 0] + doublings)).round()]
    rows = ([f"S{row}", *cells] for row, cells in enumerate(values.tolist()))
    assert len(load(text([["sample", *(f"G{number}X" for number in range(41))], *rows])).features) == 41


@pytest.mark.parametrize(
    "name",
    [
        *("SBP_mmHg", "WBC (x10^9/L)", "CRP [mg/l] baseline", "D-dimer (ug/mL FEU)", "Troponin (ng/L)*", "HbA1c_pct"),
        *("CD4 (cells/mm3)", "Ferritin [ng ml-1]", "Waist (cm)", "Disease duration (years)", "ESR (mm/hr)"),
    ],
)
def test_a_unit_is_seen_however_it_is_written(load, name):
    assert load(text(table(**{name: PROTEINS["ALB"]}))).features == list(PROTEINS)


def test_labels_in_the_first_column_are_no_feature_names(load):
    rows = [[label, *row[1:]] for label, row in zip(["diagnosis", *["case", "control"] * 6], table(), strict=True)]
    dataset = load(text(rows))
    assert (dataset.features, list(dataset.annotations), codes(dataset)) == (list(PROTEINS), ["diagnosis"], [])
