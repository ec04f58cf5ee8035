"""Sample sheets and subjects."""

import io
import re
import zipfile

import numpy as np
import pytest
from pydantic import ValidationError

from panelsift.base.errors import InputError
from tests.readers.files import codes, tabs, workbook

DATA = "sample,A,B\nm1_1,1.5,2.5\nm1_2,3.5,4.5\nm2_1,5.5,6.5\n"
RUNS = tabs(r"""
    Protein.Group | Protein.Names | Genes | R:\lab\62_Slot1.d | R:\lab\63_Slot2.d
    P02768 | ALBU_HUMAN | ALB | 100 | 200
""")


@pytest.mark.parametrize(
    "sheet",
    [
        "group,weight,tube\nb,2.5,m2_1\na,1,m1_2\na,1,m1_1\n",
        "Mice; spring\ngroup;weight;tube\nb;2,5;m2_1 \n;;\na;1;m1_2\na;1;m1_1\na;1;m1_1\n".encode("utf-16"),
        workbook(
            Sheet=[
                ["group", "weight", "file"],
                ["b", 2.5, "D:\\m2_1.raw"],
                ["a", 1, "x/m1_2.mzML.gz"],
                ["a", 1, "m1_1"],
            ]
        ),
    ],
    ids=["csv", "as typed", "xlsx with paths"],
)
def test_a_sheet_is_joined_by_id(load, sheet):
    dataset = load(DATA, sheet)
    assert dataset.annotations == {"group": ["a", "a", "b"], "weight": ["1", "1", "2.5"]}
    assert (dataset.features, dataset.warnings, dataset.details["sample_sheet"]["matched"]) == (["A", "B"], [], 3)


def test_names_that_still_differ_are_refused_with_both_lists(load):
    with pytest.raises(InputError, match=r"data: '62_Slot1', '63_Slot2'.*column 'name': '62_1', '63_1'"):
        load(RUNS, "name,group\n62_1,a\n63_1,b\n")
    dataset = load(RUNS, "name,run,donor\n62_1,62_Slot1,1\n63_1,63_Slot2.d,1\n", subject="donor")
    assert (dataset.subject, dataset.annotations["name"]) == ("donor", ["62_1", "63_1"])


@pytest.mark.parametrize("near", ["M2_1", "m2-1", "m2_01"])
def test_likeness_is_no_match(load, near):
    with pytest.raises(InputError, match=f"data: 'm2_1'.*'{near}'"):
        load(DATA, f"sample,group\nm1_1,a\nm1_2,a\n{near},b\n")


def test_position_is_no_match(load):
    sheet = "order,name,group\n1,x,a\n2,y,b\n"
    with pytest.raises(InputError, match="never joined by position"):
        load("A,B\n1.5,2.5\n3.5,4.5\n", sheet)
    with pytest.raises(InputError, match="2 of 2 samples are not in"):
        load("sample,A\n1,1.5\n2,2.5\n", sheet)
    assert load("sample,A\n2,1.5\n1,2.5\n", sheet, sample_sheet_id="order").annotations["group"] == ["b", "a"]


def test_leftovers_on_one_side_are_listed(load):
    fewer = load(DATA, "sample,group\nm1_1,a\nm2_1,b\n")
    assert (fewer.annotations["group"], codes(fewer)) == (["a", None, "b"], ["not_in_sample_sheet"])
    more = load(DATA, "sample,group\nm1_1,a\nm2_1,b\nm9_1,b\n", drop_samples=["m1_2"])
    assert (more.samples, more.details["sample_sheet"]["not_in_data"]) == (["m1_1", "m2_1"], ["m9_1"])


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("sample,group\nm1_1,a\nm1_2,a\nm2_1,b\nm2_1,a\n", "Duplicate sample id 'm2_1'.*'group': 'b', 'a'"),
        ("old,new\nm1_1,m1_2\nm1_2,m1_1\nm2_1,m2_1\n", "Choose one with `sample_sheet_id`"),
    ],
)
def test_a_sheet_that_contradicts_itself_is_refused(load, sheet, message):
    with pytest.raises(InputError, match=message):
        load(DATA, sheet)


def test_a_sheet_column_never_hides_a_feature(load):
    dataset = load(DATA, "sample,A\nm1_1,7\nm1_2,8\nm2_1,9\n")
    assert (dataset.annotations, dataset.column("A")) == ({"_A": ["7", "8", "9"]}, ["1.5", "3.5", "5.5"])


def test_the_sheet_can_be_in_the_same_workbook(load):
    book = workbook(Data=[["gene", "x", "y"], ["ALB", 1.5, 2.5]], Info=[["id", "group"], ["y", "b"], ["x", "a"]])
    dataset = load(book, sample_worksheet="Info")
    assert (dataset.annotations, dataset.warnings) == ({"group": ["a", "b"]}, [])


SDRF = tabs("""
    source name | characteristics[age] | characteristics[individual] | comment[modification parameters] | \
comment[modification parameters] | comment[data file] | factor value[disease]
    liver 1 | not available | p1 | NT=Oxidation | NT=Acetyl | m1_1.raw | normal
    liver 1 | not available | p1 | NT=Oxidation | NT=Acetyl | m1_2.raw | normal
    liver 2 | 61Y | p2 | NT=Oxidation | NT=Acetyl | m2_1.raw | cirrhosis
""")


def test_sdrf_is_joined_by_data_file_or_by_source(load):
    dataset = load(DATA, SDRF)
    assert dataset.annotations["factor value[disease]"] == ["normal", "normal", "cirrhosis"]
    assert dataset.annotations["characteristics[age]"] == [None, None, "61Y"]
    assert dataset.subject == "characteristics[individual]"
    fractions = load("gene,liver 2,liver 1\nALB,1.5,2.5\n", SDRF)
    assert fractions.annotations["factor value[disease]"] == ["cirrhosis", "normal"]
    assert "comment[data file]" not in fractions.annotations


@pytest.mark.parametrize(
    ("ids", "pattern", "subjects"),
    [
        ("309_1 309_15 311_1", "{subject}_*", "309 309 311"),
        ("NO_01_1 NO_01_12 NO_02_1", "{subject}_#", "NO_01 NO_01 NO_02"),
        ("x.(p1).a x.(p1).b y.(p2).a", "*.({subject}).?", "p1 p1 p2"),
        ("p1 p1_V2 p2_V1", "{subject}_V*", "p1 p1 p2"),
    ],
)
def test_the_subject_is_taken_from_the_id(load, ids, pattern, subjects):
    dataset = load("sample,A\n" + "".join(f"{name},1.5\n" for name in ids.split()), subject_pattern=pattern)
    assert (dataset.subject, dataset.annotations["subject"]) == ("subject", subjects.split())


def test_a_subject_that_is_in_doubt_is_refused(load):
    with pytest.raises(InputError, match="may be 'p1' or 'p1_v1'"):
        load("sample,A\np1_v1_a,1.5\np1_v2_a,2.5\n", subject_pattern="{subject}_*")
    with pytest.raises(InputError, match="fits none"):
        load(DATA, subject_pattern="{subject}-*")
    with pytest.raises(InputError, match="Did you mean 'mouse'"):
        load(DATA, "sample,mouse\nm1_1,1\nm1_2,1\nm2_1,2\n", subject="Mouse")
    with pytest.raises(ValidationError, match="must contain"):
        load(DATA, subject_pattern="*_*")


def test_spectra_get_their_sheet_and_subjects(load):
    mz = np.linspace(2000, 6000, 4000)
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for seed, name in enumerate(["m1_1", "m1_2", "m2_1"]):
            noise = np.random.default_rng(seed).normal(50, 1, len(mz))
            signal = noise + sum(500 * np.exp(-(((mz - peak) / 5) ** 2)) for peak in (2500, 3500, 4500))
            archive.writestr(f"spectra/{name}.csv", "".join(f"{x},{y}\n" for x, y in zip(mz, signal, strict=True)))
    sheet = "file,group\nspectra/m2_1.csv,b\nspectra/m1_1.csv,a\nspectra/m1_2.csv,a\n"
    dataset = load(stream.getvalue(), sheet, subject_pattern="{subject}_*")
    assert dataset.annotations == {"group": ["a", "a", "b"], "subject": ["m1", "m1", "m2"]}
    assert (dataset.format, set(dataset.details)) == ("spectra", {"spectra", "sample_sheet"})


def test_a_source_name_alone_makes_no_sdrf(load):
    dataset = load(DATA, "sample,Source Name,group\nm1_1,Biobank A,a\nm1_2,Biobank A,b\nm2_1,Biobank B,a\n")
    assert (dataset.subject, list(dataset.annotations)) == (None, ["Source Name", "group"])


@pytest.mark.parametrize(
    ("run", "id"),
    [
        ("{at}_Slot1-{well}_1_{serial}", "{at}"),
        ("2024_lab_P{at}_b_S{well}_{serial}", "P{at}_b"),
        ("QE_{serial}_K-{at}", "K-{at}"),
        ("x{serial}_K{at}_{letter}{well}_1", "K{at}"),
    ],
)
def test_the_pattern_that_a_refusal_suggests_joins_the_sheet(load, run, id):
    parts = [
        {"at": 60 + row // 2, "well": row + 5, "serial": 2000 + row, "letter": "ABCDEFGH"[row]} for row in range(8)
    ]
    data = "sample,A\n" + "".join(f"{run.format(**part)},1.5\n" for part in parts)
    sheet = "name,tube,group\n" + "".join(f"n{row},{id.format(**part)},g{row // 2}\n" for row, part in enumerate(parts))
    with pytest.raises(InputError, match="8 of 8 samples are not in") as caught:
        load(data, sheet)
    advice = dict(re.findall(r'`(\w+)` to "(.*?)"', str(caught.value)))
    assert load(data, sheet, **advice).annotations["group"] == [f"g{row // 2}" for row in range(8)]


def test_a_sheet_may_hold_an_exports_own_headers(load):
    data = "Protein IDs,LFQ intensity a,LFQ intensity b\nP02741,100,200\n"
    assert load(data, "label,group\nLFQ intensity b,y\nLFQ intensity a,x\n").annotations == {"group": ["x", "y"]}


def test_a_sheet_may_have_a_row_for_each_fraction(load):
    rows = "".join(
        f"{name}_f{part}.raw,{part},{name},{name[:2]}\n" for name in ("m1_1", "m1_2", "m2_1") for part in "12"
    )
    assert load(DATA, "raw,fraction,sample,group\n" + rows).annotations == {"group": ["m1", "m1", "m2"]}


@pytest.mark.parametrize("word", ["anonymized", "Pooled", "not applicable"])
def test_sdrfs_reserved_words_are_no_person(load, word):
    def subjects(sheet):
        dataset = load(
            DATA, "#file_format=SDRF\n#template=human,version=v1.1.0\n" + sheet.replace("liver 1", "liver 0", 1)
        )
        return dataset.column(dataset.subject)

    assert subjects(SDRF.replace("p2", word)) == ["p1", "p1", "source liver 2"]
    assert subjects(SDRF.replace("p1", word).replace("p2", word)) == ["liver 0", "liver 1", "liver 2"]
