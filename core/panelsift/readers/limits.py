"""How much one upload may hold. Each limit is checked before the memory that it guards is taken."""

from panelsift.base.errors import LimitError

MAX_FILE_BYTES = 8 * 2**30
MAX_UNPACKED_BYTES = 32 * 2**30
# Real tables shrink 3 to 50 times, and archives made to exhaust memory about 1,000 times.
MAX_COMPRESSION = 250
ALWAYS_UNPACKED_BYTES = 64 * 2**20
MAX_LINE_BYTES = 32 * 2**20

MAX_SAMPLES = 200_000
MAX_FEATURES = 500_000
MAX_VALUES = 250_000_000
MAX_COLUMNS = 500_000
MAX_LONG_ROWS = 250_000_000
MAX_PEPTIDES = 5_000_000
# Beyond this many cells, a long table must have a row for one in MAX_SPARSITY of them.
ALWAYS_HELD_CELLS, MAX_SPARSITY = 10_000_000, 50
# A protein group's id can be thousands of characters long. A spreadsheet's cell holds no more than this.
MAX_CELL_CHARACTERS = 32_767
MAX_NAME_CHARACTERS = 1000
MAX_KEPT_CHARACTERS = 2**28
# Workbooks, sample sheets and mzTab's protein section are held in memory as text.
MAX_TEXT_BYTES = 2**30
MAX_TEXT_CELLS = 25_000_000

# Anything larger, once unpacked, is read on a worker.
INLINE_BYTES = 32 * 2**20


def check_limit(filename: str, count: int, limit: int, what: str, mend: str = "Split it, or leave some out.") -> None:
    if count > limit:
        raise LimitError(f"{filename} has more than {limit:,} {what}, which is the limit. {mend}")


def check_shape(filename: str, n_samples: int, n_features: int) -> None:
    check_limit(filename, n_samples, MAX_SAMPLES, "samples")
    check_limit(filename, n_features, MAX_FEATURES, "features")
    check_limit(filename, n_samples * n_features, MAX_VALUES, "values (samples times features)")


def check_sparse(filename: str, what: str, count: int, n_samples: int, n_rows: int) -> None:
    check_limit(filename, count * n_samples, MAX_VALUES, f"values (samples times {what})")
    if count * n_samples > max(ALWAYS_HELD_CELLS, MAX_SPARSITY * n_rows):
        raise LimitError(
            f"{filename} has only {n_rows:,} rows for {n_samples:,} samples and {count:,} {what}, so almost every "
            f"value would be missing. The limit is one row for {MAX_SPARSITY} values. Check that `sample_id` and "
            "`feature_id` are the right columns, or leave out the features that few samples have."
        )


def check_text(filename: str, longest: int, total: int) -> None:
    mend = "Shorten it, or leave its column out."
    check_limit(filename, longest, MAX_CELL_CHARACTERS, "characters in a cell", mend)
    check_limit(filename, total, MAX_KEPT_CHARACTERS, "characters of names and annotations", mend)


def check_unpacked(filename: str, unpacked: int, packed: int) -> None:
    limit = min(MAX_UNPACKED_BYTES, max(ALWAYS_UNPACKED_BYTES, MAX_COMPRESSION * packed))
    mend = f"A file may grow {MAX_COMPRESSION} times when unpacked. If it is sound, upload it uncompressed."
    check_limit(filename, unpacked, limit, "bytes once unpacked", mend)
