"""Name what a batch may carry beside its words. Each extra is a table with the stated rows, in text order."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from docstrata.ragged.batch import Batch, Segments

SUBWORD_VECTORS = "subword_vectors"  # [unknown words, width]: from their characters; NaN where there is none
PARAGRAPHS = "paragraphs"  # [documents, width]
PIECES = "pieces"  # [pieces]: a transformer's word pieces
PIECE_COUNTS = "piece_counts"  # [words]
TRANSFORMED = "transformed"  # [units, width]: a frozen transformer's output


def piece_units(batch: "Batch") -> "Segments":
    """Return the batch's units as runs of pieces."""
    from torch.nn import functional

    from docstrata.ragged.batch import Segments

    word_offsets = functional.pad(batch.extras[PIECE_COUNTS].cumsum(0), (1, 0))
    return Segments(word_offsets[batch.units.offsets], len(batch.extras[PIECES]))
