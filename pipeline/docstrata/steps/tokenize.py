"""Words, sentences and paragraphs of every document. It ignores the split, so folds share it."""

from functools import partial

import pyarrow as pa

from docstrata.config.sections import TokenizeSettings
from docstrata.config.workspace import Workspace
from docstrata.system.parallel import map_shards
from docstrata.system.schemas import TOKENS
from docstrata.system.storage import count_rows, read_shards, table_writer, write_bytes
from docstrata.text.spacy_rules import splitter_for
from docstrata.text.splitter import SPLITTER, Splitter
from docstrata.text.tokenize import tokenize


def run(work: Workspace) -> None:
    """Write tokens.parquet, and the splitter's rules for the model folder."""
    documents = work.table("documents")
    settings = work.read_plan("tokenize").tokenize
    splitter = splitter_for(settings.language) if settings.rules > 1 else None
    write_bytes(work.data / SPLITTER, splitter.rules if splitter else b"")
    function = partial(_tokenize_shard, settings, splitter)
    with table_writer(work.table("tokens"), TOKENS) as write:
        shards = read_shards(documents, ["text"])
        for tokens in map_shards(function, shards, count_rows(documents), "tokenize", state=work.state):
            write(tokens)


def _tokenize_shard(settings: TokenizeSettings, splitter: Splitter | None, documents: pa.Table) -> pa.Table:
    texts = documents["text"].to_pylist()
    return tokenize(texts, settings.language, settings.sentence_per_line, settings.rules, splitter)
