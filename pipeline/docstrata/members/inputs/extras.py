"""What a batch may carry beside its words. Each is a table with the stated rows, in text order."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from docstrata.ragged.batch import Batch, Segments

SUBWORD_VECTORS = "spelt"  # [unknown words, width]: from their characters; NaN where there is none
PARAGRAPHS = "paragraphs"  # [documents, width]
PIECES = "pieces"  # [pieces]: a transformer's word pieces
PIECE_COUNTS = "piece_counts"  # [words]
TRANSFORMED = "transformed"  # [units, width]: a frozen transformer's output


def piece_units(batch: "Batch") -> "Segments":
    """The units, as runs of pieces."""
    from torch.nn import functional

    from docstrata.ragged.batch import Segments

    ends = functional.pad(batch.extras[PIECE_COUNTS].cumsum(0), (1, 0))
    return Segments(ends[batch.units.offsets], len(batch.extras[PIECES]))
