"""A discourse tree for each labelled document. It ignores the split, so folds share it."""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from docstrata.config.sections import ParseSettings
from docstrata.parallel import map_shards
from docstrata.runtime import choose_device, reuse_freed_memory
from docstrata.schemas import TREES
from docstrata.storage import SHARD_ROWS, read_selected, table_writer
from docstrata.workspace import Workspace


def run(work: Workspace) -> None:
    settings = work.settings("parse", ParseSettings)
    with table_writer(work.table("trees"), TREES) as write:
        if settings.trees == "none":
            return
        labelled = pc.is_valid(pq.read_table(work.table("documents"), columns=["label"])["label"]).to_numpy()
        device = choose_device()
        function = partial(parse_shard, work.parser_weights(settings), settings.trees, str(device))
        shards = read_selected(work.table("tokens"), labelled)
        parsed = map_shards(function, shards, int(labelled.sum()), "parse", in_process=device.type != "cpu")
        # Unlabelled text is not parsed, but keeps its row.
        no_tree = pa.table([[[]]] * len(TREES), schema=TREES)
        for trees, start in zip(parsed, range(0, len(labelled), SHARD_ROWS), strict=True):
            present = labelled[start : start + SHARD_ROWS]
            write(pa.concat_tables([no_tree, trees]).take(np.cumsum(present) * present))


def parse_shard(weights: Path, shape: str, device: str, tokens: pa.Table) -> pa.Table:
    from docstrata.discourse.parser import Parser
    from docstrata.discourse.trivial import trivial_trees

    reuse_freed_memory()
    trees = Parser.load(weights, device).parse(tokens)
    return trees if shape == "parsed" else trivial_trees(trees, shape)  # type: ignore[arg-type]
