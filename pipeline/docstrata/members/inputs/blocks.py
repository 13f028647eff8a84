"""The training documents in blocks that a linear model can hold, each a fair sample of them all."""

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
    """Each document's fold. They are dealt class by class, since a file may be sorted by its labels."""
    return np.argsort(np.argsort(labels, kind="stable")) % n_folds


def update_mean(mean: np.ndarray, last: np.ndarray, n_values: int) -> None:
    """In place, to the mean of `n_values`, of which `last` is new."""
    mean += (last - mean) / n_values


def training_blocks(
    work: Workspace, parts: Parts, table: str = "tokens", column: str = "words"
) -> Iterator[Block]:
    """Each block's words, or another column with a row for each document, and its labels."""
    tokens, rows, target = work.table("tokens"), parts.rows(TRAIN), target_of(parts)
    labels = target.truth(parts, TRAIN)
    n_tokens = count_tokens(read_selected(tokens, rows, ["starts"]))
    if (n_blocks := -(-n_tokens // BLOCK_TOKENS)) <= 1:
        yield list(read_selected(work.table(table), rows, [column])), labels
        return
    strata = target.numbered_strata(parts.labels(TRAIN))[0]
    blocks = stratified_folds(strata, n_blocks)
    everywhere = np.bincount(strata)[strata] < n_blocks  # so that no block lacks a class
    with scratch_folder(work.data) as folder:
        paths, start = [folder / f"{block}.parquet" for block in range(n_blocks)], 0
        with ExitStack() as stack:
            schema = pa.schema([pq.read_schema(work.table(table)).field(column)])
            writers = [stack.enter_context(table_writer(path, schema)) for path in paths]
            for shard in read_selected(work.table(table), rows, [column]):
                own = slice(start, start := start + len(shard))
                for block, write in enumerate(writers):
                    write(shard.filter((blocks[own] == block) | everywhere[own]))
        for block, path in enumerate(paths):
            yield list(read_shards(path)), labels[(blocks == block) | everywhere]
