"""Deal the training documents into blocks that a linear model can hold, each a fair sample of them all."""

import math
from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import Parts
from docstrata.system.schemas import TRAIN
from docstrata.system.storage import count_tokens, read_selected, read_shards, scratch_folder, table_writer
from docstrata.targets import target_of

BLOCK_TOKENS = 8_000_000

Block = tuple[list[pa.Table], np.ndarray]  # training documents, and their truth


def stratified_folds(labels: np.ndarray, n_folds: int) -> np.ndarray:
    """Return each document's fold. They are dealt class by class, since a file may be sorted by label."""
    ranks = np.argsort(np.argsort(labels, kind="stable"))
    return ranks % n_folds


def training_blocks(
    work: Workspace, parts: Parts, table: str = "tokens", column: str = "words"
) -> Iterator[Block]:
    """Yield each block's words, or another column with a row for each document, and its labels."""
    rows = parts.rows(TRAIN)
    target = target_of(parts)
    labels = target.truth(parts, TRAIN)
    source = work.table(table)
    n_tokens = count_tokens(read_selected(work.table("tokens"), rows, ["starts"]))
    n_blocks = math.ceil(n_tokens / BLOCK_TOKENS)
    if n_blocks <= 1:
        yield list(read_selected(source, rows, [column])), labels
        return

    strata = target.numbered_strata(parts.labels(TRAIN))[0]
    blocks = stratified_folds(strata, n_blocks)
    # A rare class goes into every block, so that no block lacks it.
    is_rare = np.bincount(strata)[strata] < n_blocks
    schema = pa.schema([pq.read_schema(source).field(column)])
    with scratch_folder(work.data) as folder:
        paths = [folder / f"{block}.parquet" for block in range(n_blocks)]
        with ExitStack() as stack:
            writers = [stack.enter_context(table_writer(path, schema)) for path in paths]
            start = 0
            for shard in read_selected(source, rows, [column]):
                span = slice(start, start + len(shard))
                start += len(shard)
                for block, write in enumerate(writers):
                    write(shard.filter((blocks[span] == block) | is_rare[span]))
        for block, path in enumerate(paths):
            yield list(read_shards(path)), labels[(blocks == block) | is_rare]
