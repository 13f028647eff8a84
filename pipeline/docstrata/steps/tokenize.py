"""Words, sentences and paragraphs of every document. It ignores the split, so folds share it."""

from functools import partial

import pyarrow as pa

from docstrata.config.sections import TokenizeSettings
from docstrata.config.workspace import Workspace
from docstrata.system.parallel import map_shards
from docstrata.system.schemas import TOKENS
from docstrata.system.storage import count_rows, read_shards, table_writer, write_bytes
from docstrata.text.splitter import SPLITTER, Splitter
from docstrata.text.tokenize import splitter_for, tokenize


def run(work: Workspace) -> None:
    documents, settings = work.table("documents"), work.settings("tokenize", TokenizeSettings)
    splitter = splitter_for(settings.language) if settings.rules > 1 else None
    write_bytes(work.data / SPLITTER, splitter.rules if splitter else b"")
    function = partial(tokenize_shard, settings, splitter=splitter)
    with table_writer(work.table("tokens"), TOKENS) as write:
        shards = read_shards(documents, ["text"])
        for tokens in map_shards(function, shards, count_rows(documents), "tokenize", state=work.state):
            write(tokens)


def tokenize_shard(
    settings: TokenizeSettings, documents: pa.Table, splitter: Splitter | None = None
) -> pa.Table:
    return tokenize(
        documents["text"].to_pylist(), settings.language, settings.sentence_per_line, settings.rules, splitter
    )
