"""The largest input accepted, well above real use. docs/inputs.md lists these numbers."""

from docstrata.system.errors import UserError

MEGABYTE = 10**6

DOCUMENT_CHARACTERS = 2_000_000
# Room for the longest document as JSON escapes, with other columns beside it.
ROW_CHARACTERS = 16_000_000
MOST_COLUMNS = 20_000
MOST_CLASSES = 5_000

# Prediction streams a file of any length; training keeps a little for every row.
LABELLED_FILE_BYTES = 50_000 * MEGABYTE

# The encoding is found from all of a file at once. A larger file is UTF-8, unless the user names another.
DETECTED_BYTES = 200 * MEGABYTE

# These formats are loaded whole.
MESSAGE_BYTES = 200 * MEGABYTE
JSON_ARRAY_CHARACTERS = 500_000_000
WORKBOOK_BYTES = 200 * MEGABYTE
UNPACKED_WORKBOOK_BYTES = 1_000 * MEGABYTE
SHEET_CELLS = 50_000_000

# Text packs about 4 times, so a gzip file that is both this large and this dense is a bomb.
GZIP_FREE_BYTES = 100 * MEGABYTE
GZIP_RATIO = 200


def most_unpacked(packed_bytes: int) -> int:
    """Return the most bytes to which a gzip stream of this size may unpack."""
    return max(GZIP_FREE_BYTES, GZIP_RATIO * packed_bytes)


def require_within(amount: int, limit: int, unit: str, subject: str, cure: str) -> None:
    """Raise an error that names the limit and its cure if the amount is over it."""
    if amount > limit:
        raise UserError(f"{subject} is over the limit of {limit:,} {unit}; {cure}.")
