"""The frozen encoder's vector for each labelled document. It ignores the split, so folds share it."""

import logging
from functools import partial

import pyarrow as pa

from docstrata.config.sections import ParseSettings
from docstrata.config.timing import timed
from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import stored_target
from docstrata.discourse.selection import rows_to_read, with_unread_rows
from docstrata.members.encoder.reading import NAMES, Encoder
from docstrata.members.encoder.sources import export_folder
from docstrata.members.encoder.window_cache import WindowCache
from docstrata.system.cluster import ray_address
from docstrata.system.parallel import map_shards
from docstrata.system.schemas import DOCUMENT_VECTORS
from docstrata.system.storage import (
    read_selected,
    read_table,
    remove,
    table_writer,
    write_bytes,
    write_json,
    write_table,
)
from docstrata.targets import TARGETS

log = logging.getLogger(__name__)


@timed("encoder")
def run(work: Workspace) -> None:
    decided, folder = work.decided("encode"), work.data / "encoder"
    remove(folder)
    write_json(folder / "settings.json", decided)  # DVC cannot store an empty folder
    with table_writer(work.table("encodings"), DOCUMENT_VECTORS) as write:
        if not decided:
            return
        encoder = Encoder.from_folder(export_folder(decided["export"]), decided["most_pieces"])
        encoder.cache_folder = export_folder("windows")
        for name, content in encoder.files.items():
            write_bytes(folder / name, content)
        cells = read_table(work.table("documents"), ["label"])["label"].drop_null().unique().to_pylist()
        labels = TARGETS[stored_target(work.table("documents"))].names(cells)
        names = {"label": labels, "vector": list(encoder.name_vectors(labels))}
        write_table(folder / NAMES, pa.table(names))

        reused_before = WindowCache.windows_reused
        rows = rows_to_read(work, ParseSettings(unlabelled=False))
        shards = read_selected(work.table("tokens"), rows, ["words", "starts", "ends"])
        # On one machine, threads share one copy of the graph and are as fast as processes.
        encoded = map_shards(
            partial(encode_shard, encoder), shards, int(rows.sum()), "encode", not ray_address(), work.state
        )
        for table in with_unread_rows(encoded, rows):
            write(table)
        if reused := WindowCache.windows_reused - reused_before:
            log.info("the encoder reused %s windows of text that it had read before", f"{reused:,}")


def encode_shard(encoder: Encoder, tokens: pa.Table) -> pa.Table:
    return pa.table([list(encoder.vectors(tokens))], schema=DOCUMENT_VECTORS)
