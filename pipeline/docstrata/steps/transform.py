"""A pretrained transformer's weights and, if it stays frozen, its vector for each unit.

It ignores the split, so folds share it.
"""

import pyarrow as pa

from docstrata.config.sections import ModelSettings, ParseSettings, VocabSettings
from docstrata.config.workspace import Workspace
from docstrata.discourse.selection import rows_to_read, with_unread_rows
from docstrata.system.parallel import map_shards
from docstrata.system.runtime import choose_device, reuse_freed_memory
from docstrata.system.schemas import DOCUMENT_VECTORS
from docstrata.system.storage import read_selected, table_writer, write_bytes
from docstrata.text.vocabulary import Vocabulary


def run(work: Workspace) -> None:
    model = work.settings("transform", ModelSettings)
    with table_writer(work.table("transformed"), DOCUMENT_VECTORS) as write:
        if model.transformer is None:
            write_bytes(work.arrays("transformer"), None)
            return
        from docstrata.members.inputs.encoding import encode
        from docstrata.members.network.extras import transform_units, word_pieces
        from docstrata.members.network.layers.transformer import Transformer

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
        # Each shard of tokens has its trees as further columns, which is how `encode` then finds them.
        shards = (_joined(tokens, next(trees, None)) for tokens in read_selected(work.table("tokens"), rows))

        def transform(shard: pa.Table) -> pa.Table:
            corpus = encode(shard, shard, vocabulary, model)
            corpus.extras |= word_pieces(shard, corpus, transformer.pieces)
            vectors = transform_units(corpus, transformer)
            offsets = vectors.offsets * transformer.width
            lists = pa.LargeListArray.from_arrays(offsets, vectors.rows.ravel())
            return pa.table([lists], schema=DOCUMENT_VECTORS)

        transformed = map_shards(transform, shards, int(rows.sum()), "transform", True, work.state)
        for table in with_unread_rows(transformed, rows):
            write(table)


def _joined(tokens: pa.Table, trees: pa.Table | None) -> pa.Table:
    if trees is None:
        return tokens
    return pa.table(tokens.columns + trees.columns, tokens.column_names + trees.column_names)
