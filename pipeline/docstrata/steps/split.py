"""Each document's part."""

import logging
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docstrata.config.sections import SplitSettings
from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import marked, stored_target
from docstrata.corpus.screening import text_key
from docstrata.corpus.splits import Membership, assign_parts, codes, hashed_draws, inner_folds
from docstrata.system.schemas import GROUP, INNER_FOLD, SPLIT
from docstrata.system.storage import read_shards, read_table, write_table
from docstrata.targets import TARGETS

log = logging.getLogger(__name__)


def run(work: Workspace) -> None:
    path, settings = work.table("documents"), work.settings("split", SplitSettings)
    table = read_table(path, columns=["label", "group", "part", "fold"])
    texts = [text_key(text) for shard in read_shards(path, ["text"]) for text in shard["text"].to_pylist()]
    target = stored_target(path)
    strata = pa.array(TARGETS[target].strata_or_none(table["label"].to_pylist()), pa.string())
    labels, groups, draws = codes(strata.to_pylist()), table["group"].to_pylist(), None
    if settings.stable:
        # Numbered by name, since a cluster whose labels tie counts under the lowest number.
        names = strata.drop_null().unique().sort()
        labels = pc.index_in(strata, names).fill_null(-1).to_numpy()
        pairs = zip(groups, texts, strict=True)
        keys = (group.encode() if group and settings.groups else text for group, text in pairs)
        draws = hashed_draws(keys, settings.seed)
    folds, given = table["fold"].fill_null(-1).to_numpy(), np.array(table["part"].to_pylist(), dtype=object)
    documents = Membership(labels, codes(texts), codes(groups), folds, given, draws)
    parts = assign_parts(documents, settings)
    split = pa.table([parts, table["label"]], schema=marked(SPLIT, target))
    if settings.groups and documents.groups.max() >= 0:
        split = split.append_column(GROUP, [documents.groups])
    if settings.every_fold:
        split = split.replace_schema_metadata((split.schema.metadata or {}) | {b"every_fold": b""})
    write_table(
        work.table("split"), split.append_column(INNER_FOLD, [inner_folds(documents, parts, settings)])
    )
    log.info("split: %s", ", ".join(f"{count:,} {part}" for part, count in sorted(Counter(parts).items())))
