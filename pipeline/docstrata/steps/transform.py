"""A pretrained transformer's weights and, if it stays frozen, its vector for each unit.

It ignores the split, so folds share it.
"""

import numpy as np
import pyarrow as pa

from docstrata.config.sections import ModelSettings, ParseSettings, VocabSettings
from docstrata.console import progress
from docstrata.runtime import choose_device, reuse_freed_memory
from docstrata.schemas import DOCUMENT_VECTORS
from docstrata.steps.selection import rows_to_read
from docstrata.storage import SHARD_ROWS, read_selected, table_writer, write_bytes
from docstrata.text.vocabulary import Vocabulary
from docstrata.workspace import Workspace


def run(work: Workspace) -> None:
    model = work.settings("transform", ModelSettings)
    with table_writer(work.table("transformed"), DOCUMENT_VECTORS) as write:
        if model.transformer is None:
            write_bytes(work.arrays("transformer"), None)
            return
        from docstrata.models.transformer import Transformer
        from docstrata.training.encoding import encode
        from docstrata.training.extras import transform_units, word_pieces

        folder = work.locate(model.transformer)
        transformer = Transformer.load(folder if folder.exists() else model.transformer)
        write_bytes(work.arrays("transformer"), transformer.to_bytes())
        if model.tune_transformer:
            return
        reuse_freed_memory()
        transformer.to(choose_device())
        rows = rows_to_read(work, work.settings("transform", ParseSettings))
        # No word need be known: the vocabulary only says which tokens are removed.
        vocabulary = Vocabulary.build([], work.settings("transform", VocabSettings))
        trees = read_selected(work.table("trees"), rows)
        with progress("transform", int(rows.sum())) as advance:
            for index, tokens in enumerate(read_selected(work.table("tokens"), rows)):
                corpus = encode(tokens, next(trees, None), vocabulary, model)
                corpus.extras |= word_pieces(tokens, corpus, transformer.pieces)
                vectors = transform_units(corpus, transformer, advance)
                lengths = np.zeros(len(present := rows[index * SHARD_ROWS :][:SHARD_ROWS]), dtype=np.int64)
                lengths[present] = vectors.lengths * transformer.width
                lists = pa.LargeListArray.from_arrays(np.r_[0, lengths.cumsum()], vectors.rows.ravel())
                write(pa.table([lists], schema=DOCUMENT_VECTORS))
