"""Flags become fields, errors name flags, and an upload is reused."""

import json
import re
import shlex

import pytest

from panelsift.experiments.engine import parse_spec
from panelsift.readers.options import UploadOptions
from panelsift_cli.arguments import build_parser
from panelsift_cli.flags import FLAGS
from panelsift_cli.main import main
from panelsift_cli.messages import in_flags
from panelsift_cli.run import build_spec
from tests.service.helpers import as_csv, study_rows

RUN = ["run", "study.csv", "--label", "diagnosis", "--positive", "cancer"]


def spec_of(flags, **start):
    arguments = build_parser().parse_args(["run", *shlex.split(flags)])
    return parse_spec(build_spec(arguments, {"kind": "panel_search", "dataset_id": "ds", **start}))


def test_every_upload_option_has_a_flag():
    flagged = {flag.field.removeprefix("options.") for flag in FLAGS.values() if flag.field.startswith("options.")}
    assert flagged ^ set(UploadOptions.model_fields) == {"subject", "spectra", "name", "external_id"}


def test_flags_set_their_fields():
    spec = spec_of(
        "--label stage --classes ill=I ill=II well=none --where site=A sex=f --where site=B=1 --exclude ALB "
        "--require CEA --prespecified --max-p 0.1 --fractions 0.6 0.2 0.2 --folds 4 --ranking-folds 3 --repeats 2 "
        "--rank-by cv_auc --transform none --normalize median --impute low --min-present 0.5 --threshold fixed=.3"
    )
    assert spec.label.classes == {"ill": ["I", "II"], "well": ["none"]}
    assert spec.where == {"site": ["A", "B=1"], "sex": ["f"]}
    assert (spec.exclude_features, spec.required_features, spec.prespecified) == (["ALB"], ["CEA"], True)
    assert (spec.nested.folds, spec.nested.repeats, spec.folds, spec.split.fractions.test) == (4, 2, 3, 0.2)
    assert (spec.preprocessing.min_present, spec.candidates.max_p, spec.threshold.target) == (0.5, 0.1, 0.3)
    assert spec_of("--time t --event e --censored lost alive").outcome.censored_values == ["lost", "alive"]


def test_flags_replace_what_they_contradict_in_a_spec_file():
    survival = {"type": "survival", "time": "t", "event": "e", "horizon": 5}
    assert spec_of("--number n", outcome=dict(survival)).outcome.column == "n"
    assert spec_of("--label d", outcome=dict(survival)).outcome is None
    assert spec_of("--horizon 9", outcome=dict(survival)).outcome.model_dump(exclude_none=True) == survival | {
        "horizon": 9
    }
    resampled = spec_of("--label d --hold-out site", kind="cross_validation", resampling={"folds": 3})
    assert (resampled.resampling.by, resampled.resampling.folds) == ("site", None)


def test_an_allow_list_is_read_as_people_save_it(tmp_path, capsys):
    path = tmp_path / "kits.csv"
    path.write_text('\ufeff# kits\r\nMAPT  # tau, total\r\n\r\nP1;P2, "1,3-BPG",\r\nA#1\tB\r\n', newline="")
    among = spec_of(f"--label d --among APOE --among-file {path}").candidates.among
    assert among == ["APOE", "MAPT", "P1;P2", "1,3-BPG", "A#1", "B"]
    for content, said in {"MAPT".encode("utf-16"): "Save it as CSV UTF-8", b"# none\n": "holds no names"}.items():
        path.write_bytes(content)
        with pytest.raises(SystemExit):
            spec_of(f"--label d --among-file {path}")
        assert said in capsys.readouterr().err


@pytest.mark.parametrize(
    "message",
    [
        "There is no column 'label.positive'. Did you mean 'panel_size'?",
        "The model's sample \"Ann's `where`\" is in panel_size.csv and my/exclude_features.",
        "Rules `sensitivity` and `fixed` need a `target`.",
    ],
)
def test_what_is_no_field_stays_as_it_is(message):
    assert in_flags(message) == message


def with_a_copy():
    header, *rows = study_rows()
    return [[*header, "TWICE"], *([*row, 2 * row[header.index("MARKER1")]] for row in rows)]


def replicated():
    header, *rows = study_rows()
    return [
        [*header, "patient"],
        *(
            [
                f"{row[0]}{copy}",
                *row[1:3],
                *(value * (1 + (n + len(copy)) % 3 / 20) for n, value in enumerate(row[3:])),
                f"P{number}",
            ]
            for number, row in enumerate(rows)
            for copy in ("", "b")
        ),
    ]


@pytest.mark.parametrize(
    ("rows", "flags", "said", "mended"),
    [
        (study_rows, "--label diagnosis", "Set --positive", "--label diagnosis --positive cancer"),
        (replicated, "", "set --subject to 'patient'", "--subject patient"),
        (replicated, "", "add --independent-samples", "--independent-samples"),
        (with_a_copy, "--number MARKER1", "List 'TWICE' in --exclude.", "--number MARKER1 --exclude TWICE"),
        (study_rows, "--label MARKER1", "give --number in place of --label", "--number MARKER1"),
        (study_rows, "--candidates 2", "needs a --candidates of at least 5", "--candidates 5"),
        (
            lambda: [*study_rows(), ["pool", "", "A", "<LOQ?", *[1] * 29]],
            "",
            "in --missing-values",
            "--missing-values '<LOQ?'",
        ),
    ],
)
def test_following_an_error_mends_it(project, tmp_path, capsys, rows, flags, said, mended):
    def dry_run(typed):
        start = RUN[:2] if re.search("--label|--number", typed) else RUN
        return main([*start, *shlex.split(typed), "--dry-run"])

    (tmp_path / "study.csv").write_bytes(as_csv(rows()))
    assert dry_run(flags) == 2
    assert said in capsys.readouterr().err
    assert dry_run(mended) == 0, capsys.readouterr().err


def test_features_that_the_project_chose_need_a_flag(project, capsys):
    chosen = project.client.result(project.experiment_id)["best"][0]["features"]
    again = [*RUN, "--exactly", *chosen, "--panel-size", "2", "--dry-run"]
    assert main(again) == 2 and "add --prespecified" in capsys.readouterr().err
    assert main([*again, "--prespecified"]) == 0


def test_a_file_is_reused_only_if_it_would_be_read_alike(project, tmp_path, capsys):
    def upload(*flags):
        assert main(["upload", *flags]) == 0
        return capsys.readouterr().out.strip()

    first = upload("study.csv")
    (tmp_path / "renamed.csv").write_bytes(as_csv(study_rows()))
    assert upload("renamed.csv") == first
    others = [upload("study.csv", "--logged", "false"), upload("study.csv", "--options", '{"external_id": "7"}')]
    assert upload("study.csv", "--options", '{"logged": false}') == others[0]
    for age in (50, 60):
        (tmp_path / "sheet.csv").write_bytes(as_csv([["sample", "age"], *([row[0], age] for row in study_rows()[1:])]))
        others.append(upload("study.csv", "--samples", "sheet.csv"))
    (tmp_path / "renamed.csv").write_bytes(as_csv(study_rows("AB")))
    assert len({first, *others, upload("renamed.csv")}) == 6

    # Neither a refusal nor a dry run deletes what it only reused.
    assert main([*RUN, "--batch", "absent"]) == 2 and main([*RUN, "--dry-run"]) == 0
    assert json.loads(capsys.readouterr().out)["spec"]["dataset_id"] in (first, others[1])
    assert project.get("/v1/datasets")["total"] == 6
    assert main(["run", first, *RUN[2:], "--layout", "long"]) == 2
    assert "has been read already" in capsys.readouterr().err


def test_a_name_that_two_experiments_have_is_refused(project, capsys):
    older, newer = (project.finish(project.spec(name="twice", seed=seed)) for seed in (1, 2))
    assert main(["lock", "twice"]) == 2
    assert f"{newer!r}, {older!r}" in capsys.readouterr().err
    assert main(["lock", older, "--rank", "57"]) == 0
    assert (
        project.client.model(capsys.readouterr().out.strip())["features"]
        == list(project.client.panels(older))[56]["features"]
    )


def test_a_sample_with_no_call_is_named(project, tmp_path, capsys):
    rows = study_rows()
    panel = project.client.model(project.model_id)["features"]
    rows[2] = ["" if name in panel else value for name, value in zip(rows[0], rows[2], strict=True)]
    (tmp_path / "study.csv").write_bytes(as_csv(rows))
    assert main(["predict", project.model_id, "study.csv"]) == 0
    printed = capsys.readouterr()
    assert f"No call for 1 of the samples, which lack too much of the panel: {rows[2][0]!r}." in printed.err
    assert printed.out.splitlines()[2].startswith(f"{rows[2][0]},,,") and project.get("/v1/datasets")["total"] == 1
