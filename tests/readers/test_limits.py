"""Files past a limit are refused before they take much memory, and large ones go to a worker."""

import gzip
import io
import subprocess
import sys
import zipfile

import polars as pl
import pytest

from panelsift.base.errors import LimitError
from panelsift.readers import limits
from panelsift.readers.ingest import Upload, needs_worker
from tests.readers.files import STUDY, text, transposed, workbook

REFUSE_EACH = """
import sys
from panelsift.base.errors import LimitError
from panelsift.readers import read
for path in sys.argv[1:]:
    try:
        read(path)
    except LimitError as error:
        print(error)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def zipped(name, content):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return stream.getvalue()


def repeated_text(length, n_rows):
    note = pl.Series(["x" * length], dtype=pl.Enum(["x" * length])).gather([0] * n_rows)
    pl.DataFrame({"note": note, "A": [1.5] * n_rows}).write_parquet(stream := io.BytesIO(), statistics=False)
    return stream.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="Reads peak memory from /proc")
def test_small_files_that_unfold_enormously_are_refused_in_little_memory(tmp_path):
    rows = b"S1,P1,1.5\n" * 1_000_000
    files = {
        "once unpacked": gzip.compress(b"sample,protein,value\n") + gzip.compress(rows) * 1000,
        "bytes once unpacked": zipped("table.csv", rows * 8),
        "bytes in a line": gzip.compress(b"a" * 2**24) * 100,
        "cells in a sheet": workbook(Data=[*STUDY, *[[]] * 1_000_000, [None] * 16_000 + [1]]),
        "characters in a sheet": workbook(Data=[["x" * 32_000] * 200] * 200),
        "250,000,000 values": b",".join(b"c%d" % column for column in range(5000)) + b"\n" + b"1,2\n" * 100_000,
        "values (samples times features)": text(
            [["sample", "protein", "value"], *([f"S{row}", f"P{row}", 1.5] for row in range(20_000))]
        ).encode(),
        "only 15,000 rows for 15,000 samples": text(
            [["sample", "protein", "value"], *([f"S{row}", f"P{row}", 1.5] for row in range(15_000))]
        ).encode(),
        "characters in a cell": repeated_text(2**20, 1000),
        "grow 250 times": repeated_text(30_000, 30_000),
        "characters in a sample's id": b"sample,A\n" + b"x" * 2000 + b",1.5\n",
    }
    for number, content in enumerate(files.values()):
        (tmp_path / str(number)).write_bytes(content)
    command = [sys.executable, "-c", REFUSE_EACH, *map(str, range(len(files)))]
    *messages, peak_kilobytes = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    for expected, message in zip(files, messages, strict=True):
        assert expected in message
    assert int(peak_kilobytes) < 700_000


@pytest.mark.parametrize(
    ("limit", "most", "what"),
    [
        ("MAX_SAMPLES", 3, "samples"),
        ("MAX_FEATURES", 2, "features"),
        ("MAX_VALUES", 11, "values"),
        ("MAX_FILE_BYTES", 99, "bytes"),
    ],
)
@pytest.mark.parametrize("rows", [STUDY, transposed(STUDY)], ids=["rows", "columns"])
def test_each_limit_is_named(load, monkeypatch, rows, limit, most, what):
    monkeypatch.setattr(limits, limit, most)
    with pytest.raises(LimitError, match=f"more than {most} {what}"):
        load(text(rows))


def test_the_size_once_unpacked_decides_what_goes_to_a_worker(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "INLINE_BYTES", 50_000)

    def goes(content, as_sheet=False):
        (path := tmp_path / "upload").write_bytes(content)
        (small := tmp_path / "small").write_text(text(STUDY))
        return needs_worker(Upload(small, "small", path, "sheet") if as_sheet else Upload(path, "upload"))

    for n_copies in (1, 1000):
        rows = STUDY + STUDY[1:] * n_copies
        pl.DataFrame(rows[1:], schema=rows[0], orient="row", strict=False).write_parquet(parquet := io.BytesIO())
        content = text(rows).encode()
        for saved in (
            content,
            gzip.compress(content),
            zipped("a.csv", content),
            workbook(Data=rows),
            parquet.getvalue(),
        ):
            assert goes(saved) == goes(saved, as_sheet=True) == (n_copies > 1)
    assert not goes(b"\x1f\x8b damaged")


def test_the_interface_loads_without_polars():
    script = "import sys, panelsift.readers.ingest, panelsift.readers.options; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
