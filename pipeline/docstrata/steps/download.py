"""Documents from a named data set or a user's file, screened, sampled, and joined by extra text."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docstrata.config.sections import DataSettings, TokenizeSettings
from docstrata.config.workspace import Workspace
from docstrata.corpus.datasets import READERS, STREAMS, read_imdb
from docstrata.corpus.datasets.bills import SPLIT_COLUMN, checked_bills
from docstrata.corpus.datasets.copies import WHOLE, find_copy
from docstrata.corpus.parts import marked
from docstrata.corpus.screening import has_words
from docstrata.corpus.splits import codes, stratified_sample
from docstrata.corpus.tables import DocumentSource, TableOptions, open_documents
from docstrata.system.schemas import DOCUMENTS, TEST, VALIDATION
from docstrata.system.storage import read_shards, scratch_folder, table_writer, write_bytes, write_json
from docstrata.targets import TARGETS
from docstrata.targets.recognition import screen_as
from docstrata.text.language_codes import language_name

log = logging.getLogger(__name__)


def run(work: Workspace) -> None:
    data = work.settings("download", DataSettings)
    path = None if data.path is None else work.locate(data.path)
    if data.name in READERS:
        store(work, [READERS[data.name]()])
    elif data.name in STREAMS:
        store(work, STREAMS[data.name](find_copy(data.name, path)))
    else:
        is_bills = data.name == "bills"
        split = data.split or (SPLIT_COLUMN if is_bills else None)
        options = TableOptions(tuple(data.text), None, data.id, split, data.group, data.sheet, data.encoding)
        path = path or find_copy(data.name)[WHOLE]
        with open_documents(path, options.with_labels(data.label), labels="required") as source:
            tables = checked_bills(source.batches(), path) if is_bills else source.batches()
            store(work, tables, source.text_columns, source.label_column, source)


def store(
    work: Workspace,
    tables: Iterable[pa.Table],
    text_columns: tuple[str, ...] = (),
    label_column: str | None = None,
    source: DocumentSource | None = None,
) -> None:
    """`tables` hold any of the columns of DOCUMENTS."""
    data = work.settings("download", DataSettings)
    language = work.settings("download", TokenizeSettings).language
    with scratch_folder(work.data) as folder:
        # A stream can be read only once, and labels are merged only when all have been seen.
        raw, usable = folder / "raw.parquet", folder / "usable.parquet"
        _write(raw, tables)
        screening = screen_as(lambda: read_shards(raw), data.target, language, source)
        screening.require_trainable()
        for problem in screening.problems:
            log.warning("%s", problem)
        for reason, count in screening.skipped.items():
            log.warning("rows skipped for %s: %d", reason, count)
        _write(usable, map(screening.usable, read_shards(raw)))
        sampled = _sampled_documents(usable, data, screening.target)
        _write(work.table("documents"), sampled, _extra_text(work, data), target=screening.target)
    if language == "auto" and screening.language != "en":
        log.info("Language: %s, so the discourse parser is not used.", language_name(screening.language))
    write_bytes(work.language, f"{screening.language}\n".encode())
    found = {
        name: value for name, value in vars(screening).items() if name not in ("label_names", "examples")
    }
    write_json(
        work.data / "source.json", {"text_columns": text_columns, "label_column": label_column} | found
    )


def _write(path: Path, *sources: Iterable[pa.Table], target: str = "label") -> None:
    with table_writer(path, marked(DOCUMENTS, target)) as write:
        for tables in sources:
            for table in tables:
                names = table.column_names
                columns = [
                    table[field.name] if field.name in names else pa.nulls(len(table)) for field in DOCUMENTS
                ]
                write(pa.table(columns, names=DOCUMENTS.names).cast(DOCUMENTS))


def _sampled_documents(path: Path, data: DataSettings, target: str) -> Iterator[pa.Table]:
    """Documents outside the sample lose their label. Unlabelled ones stay if the settings want them."""
    table = pa.concat_tables(read_shards(path, ["label", "part"]))
    labelled = pc.is_valid(table["label"]).to_numpy()
    sampled = labelled.copy()
    if data.sample != "all":
        # A shard at a time, since millions of labels take much memory as Python objects.
        shards = (shard.to_pydict() for shard in table.to_batches())
        stratify = TARGETS[target].strata_or_none
        strata = codes(
            pair for each in shards for pair in zip(stratify(each["label"]), each["part"], strict=True)
        )
        sampled[labelled] = stratified_sample(strata[labelled], data.sample, data.seed)
    held_out = pc.is_in(table["part"], pa.array([VALIDATION, TEST])).to_numpy()
    kept = sampled | (data.unlabelled & ~held_out)
    log.info("%s labelled and %s unlabelled documents", f"{sampled.sum():,}", f"{np.sum(kept & ~sampled):,}")
    start = 0
    for shard in read_shards(path):
        rows = slice(start, start := start + len(shard))
        labels = pc.if_else(sampled[rows], shard["label"], None)
        yield shard.set_column(DOCUMENTS.get_field_index("label"), "label", labels).filter(kept[rows])


def _extra_text(work: Workspace, data: DataSettings) -> Iterator[pa.Table]:
    if data.extra_text == "imdb":
        reviews = read_imdb()
        yield reviews.filter(pc.is_null(reviews["label"]))
    elif data.extra_text is not None:
        path = work.locate(data.extra_text)
        options = TableOptions(lines=".txt" in path.suffixes, prefer_text=tuple(data.text))
        with open_documents(path, options, labels="ignored") as source:
            for table in source.batches():
                yield table.select(["id", "text"]).filter(pa.array(map(has_words, table["text"].to_pylist())))
