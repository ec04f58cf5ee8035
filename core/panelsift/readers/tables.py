"""Plain tables with a row a sample."""

import gzip
import re
from pathlib import Path

import polars as pl

from panelsift.dataset import Dataset
from panelsift.errors import InputError
from panelsift.readers.options import UploadOptions

DESCRIBES_SAMPLES = re.compile(r"_.*|age|batch|replicate|run|bioreplicate|label|class|sex|site|subject|patient", re.I)
SAMPLE_ID = re.compile(r"(sample|spectrum|mouse|patient)?[ _]?id|sample", re.I)


def read_table(path: Path, options: UploadOptions) -> Dataset:
    data = path.read_bytes()
    data = gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data
    try:
        if data[:2] == b"PK":
            frame = pl.read_excel(data, infer_schema_length=0)
        else:
            frame = pl.read_csv(data, separator="\t" if b"\t" in data[:1000] else ",", infer_schema=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"The file is not a table: {error}") from error
    sample_id = options.sample_id or next((name for name in frame.columns if SAMPLE_ID.fullmatch(name)), None)
    features, annotations = [], {}
    for column in frame.drop(sample_id or []):
        bad = column.cast(pl.Float64, strict=False).is_null() & column.is_not_null() & (column != "NA")
        named = column.name in (*options.annotations, options.subject) or DESCRIBES_SAMPLES.fullmatch(column.name)
        if named or 2 * bad.sum() > column.count():
            annotations[column.name] = column.to_list()
        elif bad.any():
            raise InputError(f"Row {bad.arg_true()[0] + 2}, column {column.name!r} is not a number. Mend or empty it.")
        else:
            features.append(column.name)
    return Dataset(
        values=frame.select(
            pl.nth([frame.get_column_index(name) for name in features]).cast(pl.Float64, strict=False)
        ).to_numpy(order="c", writable=True),
        samples=frame[sample_id].to_list() if sample_id else [str(row + 1) for row in range(len(frame))],
        features=features,
        annotations=annotations,
        has_ids=sample_id is not None,
        subject=options.subject,
    )
