"""Store a pretrained transformer's weights and, if it stays frozen, its vector for each unit.

This step ignores the split, so folds share it.
"""

from typing import TYPE_CHECKING

import pyarrow as pa

from docstrata.config.sections import ModelSettings
from docstrata.config.workspace import Workspace
from docstrata.discourse.selection import rows_to_read, with_unread_rows
from docstrata.system.memory import moving_to_gpu
from docstrata.system.parallel import map_shards
from docstrata.system.runtime import choose_device, reuse_freed_memory
from docstrata.system.schemas import DOCUMENT_VECTORS
from docstrata.system.storage import read_selected, table_writer, write_bytes
from docstrata.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from docstrata.members.network.layers.transformer import Transformer


def run(work: Workspace) -> None:
    """Write the transformer and the table of its vectors. Each is empty if the model has no use for it."""
    settings = work.read_plan("transform")
    model = settings.model
    with table_writer(work.table("transformed"), DOCUMENT_VECTORS) as write:
        if model.transformer is None:
            write_bytes(work.arrays("transformer"), None)
            return
        transformer = _load(work, model.transformer)
        write_bytes(work.arrays("transformer"), transformer.to_bytes())
        if model.tune_transformer:
            return

        reuse_freed_memory()
        with moving_to_gpu():
            transformer.to(choose_device())
        rows = rows_to_read(work, settings.parse)
        # No word need be known: the vocabulary only says which tokens are removed.
        vocabulary = Vocabulary.build([], settings.vocab)
        trees = read_selected(work.table("trees"), rows)
        tokens = read_selected(work.table("tokens"), rows)
        shards = (_with_trees(shard, next(trees, None)) for shard in tokens)

        def transform(shard: pa.Table) -> pa.Table:
            return _unit_vectors(shard, transformer, vocabulary, model)

        transformed = map_shards(transform, shards, int(rows.sum()), "transform", True, work.state)
        for table in with_unread_rows(transformed, rows):
            write(table)


def _load(work: Workspace, name_or_folder: str) -> "Transformer":
    from docstrata.members.network.layers.transformer import Transformer

    folder = work.locate(name_or_folder)
    return Transformer.load(folder if folder.exists() else name_or_folder)


def _with_trees(tokens: pa.Table, trees: pa.Table | None) -> pa.Table:
    """Add the trees as further columns, so that one table can go to a worker."""
    if trees is None:
        return tokens
    return pa.table(tokens.columns + trees.columns, tokens.column_names + trees.column_names)


def _unit_vectors(
    shard: pa.Table, transformer: "Transformer", vocabulary: Vocabulary, model: ModelSettings
) -> pa.Table:
    """Return a row for each document, which holds its units' vectors end to end."""
    from docstrata.members.inputs.encoding import encode
    from docstrata.members.network.extras import transform_units, word_pieces

    corpus = encode(shard, shard, vocabulary, model)
    corpus.extras.update(word_pieces(shard, corpus, transformer.pieces))
    vectors = transform_units(corpus, transformer)
    lists = pa.LargeListArray.from_arrays(vectors.offsets * transformer.width, vectors.rows.ravel())
    return pa.table([lists], schema=DOCUMENT_VECTORS)
