"""Each document's part."""

import logging
from collections import Counter

import numpy as np
import pyarrow as pa

from docstrata.config.sections import SplitSettings
from docstrata.config.workspace import Workspace
from docstrata.corpus.screening import text_key
from docstrata.corpus.splits import Membership, assign_parts, codes
from docstrata.system.schemas import SPLIT
from docstrata.system.storage import read_shards, read_table, write_table

log = logging.getLogger(__name__)


def run(work: Workspace) -> None:
    path = work.table("documents")
    table = read_table(path, columns=["label", "group", "part", "fold"])
    documents = Membership(
        labels=codes(table["label"].to_pylist()),
        texts=codes(
            [text_key(text) for shard in read_shards(path, ["text"]) for text in shard["text"].to_pylist()]
        ),
        groups=codes(table["group"].to_pylist()),
        folds=table["fold"].fill_null(-1).to_numpy(),
        parts=np.array(table["part"].to_pylist(), dtype=object),
    )
    parts = assign_parts(documents, work.settings("split", SplitSettings))
    write_table(work.table("split"), pa.table([parts, table["label"]], schema=SPLIT))
    log.info("split: %s", ", ".join(f"{count:,} {part}" for part, count in sorted(Counter(parts).items())))
