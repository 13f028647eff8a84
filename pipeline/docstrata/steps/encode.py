"""Store the frozen encoder's vector of each labelled document. It ignores the split, so folds share it."""

import logging
from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from docstrata.config.sections import ParseSettings
from docstrata.config.timing import timed
from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import stored_target
from docstrata.discourse.selection import rows_to_read, with_unread_rows
from docstrata.members.encoder.reading import GRAPH, NAMES, Encoder
from docstrata.members.encoder.window_cache import WindowCache, open_window_cache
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
    """Write the vectors, and a folder with the encoder's files and the vectors of the labels' names."""
    decided = work.decided("encode")
    folder = work.data / "encoder"
    remove(folder)
    write_json(folder / "settings.json", decided)  # DVC cannot store an empty folder
    with table_writer(work.table("encodings"), DOCUMENT_VECTORS) as write:
        if not decided:
            return
        encoder = Encoder.from_folder(work.export, decided["most_pieces"])
        for name, content in encoder.files.items():
            write_bytes(folder / name, content)
        write_table(folder / NAMES, _name_vectors(work, encoder))

        if ray_address():  # its workers cannot reach this machine's cache
            for shard in _document_vectors(work, encoder, None):
                write(shard)
            return
        with open_window_cache(work.vector_cache, encoder.files[GRAPH]) as cache:
            for shard in _document_vectors(work, encoder, cache):
                write(shard)
        if cache and cache.windows_reused:
            log.info("the encoder reused %s windows of text that it had read", f"{cache.windows_reused:,}")


def _name_vectors(work: Workspace, encoder: Encoder) -> pa.Table:
    documents = work.table("documents")
    cells = read_table(documents, ["label"])["label"].drop_null().unique().to_pylist()
    labels = TARGETS[stored_target(documents)].names(cells)
    return pa.table({"label": labels, "vector": list(encoder.name_vectors(labels))})


def _document_vectors(work: Workspace, encoder: Encoder, cache: WindowCache | None) -> Iterator[pa.Table]:
    rows = rows_to_read(work, ParseSettings(unlabelled=False))
    shards = read_selected(work.table("tokens"), rows, ["words", "starts", "ends"])
    # On one machine, threads share one copy of the graph and are as fast as processes.
    in_process = not ray_address()
    function = partial(_encode_shard, encoder, cache)
    vectors = map_shards(function, shards, int(rows.sum()), "encode", in_process, work.state)
    return with_unread_rows(vectors, rows)


def _encode_shard(encoder: Encoder, cache: WindowCache | None, tokens: pa.Table) -> pa.Table:
    return pa.table([list(encoder.vectors(tokens, cache))], schema=DOCUMENT_VECTORS)
