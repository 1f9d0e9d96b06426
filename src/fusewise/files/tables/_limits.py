"""Sizes past which a file is refused. Each lies well above real use."""

from fusewise.runtime._errors import InputError

MAX_COLUMNS = 10_000
MAX_CLASSES = 5_000
MAX_CELL_LENGTH = 100_000
MAX_LINE_BYTES = 4 * 2**20
MAX_CELLS = 1_000_000_000  # in a table that is held in memory
MAX_UNPACKED_BYTES = 8 * 2**30  # likewise
MAX_MODEL_BYTES = 512 * 2**20

# Tables of predictions shrink to about a third; only a file of repeats shrinks a hundredfold.
MAX_EXPANSION = 100
_ALWAYS_UNPACKED = 64 * 2**20


def check_shape(name: str, rows: int, columns: int) -> None:
    """Refuse a table with too many columns or cells."""
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{name} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Save it with one row per case and only the columns that are needed."
        )
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"{name} has {rows:,} rows of {columns:,} columns, and the limit is "
            f"{MAX_CELLS:,} cells. Split it into smaller files."
        )


def check_class_count(place: str, count: int, noun: str = "classes") -> None:
    if count > MAX_CLASSES:
        raise InputError(
            f"{place} has {count:,} {noun}, and the limit is {MAX_CLASSES:,}. Check that these are "
            f"{noun}, not ids or measurements; for amounts pass --task regression."
        )


def check_scores(name: str, rows: int, sources: int, classes: int) -> None:
    """Refuse hard labels or sparse sources that would spread over too large an array."""
    if rows * sources * classes > MAX_CELLS:
        raise InputError(
            f"{name} has {rows:,} rows, which with {sources:,} sources of {classes:,} classes pass "
            f"the limit of {MAX_CELLS:,} scores. Fit on a sample, and use `fusewise apply`."
        )


def check_expansion(name: str, packed: int, unpacked: int) -> None:
    """Refuse a compressed file that grows out of all proportion."""
    if unpacked > max(_ALWAYS_UNPACKED, MAX_EXPANSION * packed):
        raise InputError(
            f"{name} unpacks to more than {MAX_EXPANSION} times its size, which is the limit. "
            "If it really is a table, save it as uncompressed CSV."
        )


def check_unpacked(name: str, unpacked: int) -> None:
    """Refuse to hold more text in memory than any machine should."""
    if unpacked > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{name} holds more than {MAX_UNPACKED_BYTES // 2**30} GB, which is the limit for a "
            "file that is read whole. Fit on a sample, and give the rest to `fusewise apply`."
        )
