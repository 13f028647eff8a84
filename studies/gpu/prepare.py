"""Store what a bare GPU node cannot make: python -m studies.gpu.prepare [--shapes]"""

import argparse
from pathlib import Path
from typing import Any

import pyarrow as pa

from docstrata.benchmark.measure import MEASURABLE
from docstrata.benchmark.sample import encoded_samples
from docstrata.benchmark.timing import BATCH_SIZE, DEFAULT_BATCHES, FAMILIES
from docstrata.config.declaring import Owner
from docstrata.config.keys import keys_owned_by, value_of
from docstrata.config.resolve import resolve
from docstrata.system.console import command_line
from docstrata.system.storage import write_json, write_table
from studies.gpu.stored import BASE, PRESETS, SHAPES

KEYS = [*keys_owned_by(Owner.NETWORK, Owner.TRAINING), "model.paragraph_vector", "embed.width"]


def presets() -> dict[str, dict[str, Any]]:
    """Resolve the settings that shape each preset's network and its training step."""
    base = resolve({"model.name": BASE})
    stored = {BASE: {key: value_of(base, key) for key in KEYS}}
    for name in dict.fromkeys([*FAMILIES, *MEASURABLE]):
        if name != BASE:
            settings = resolve({"model.name": name})
            changed = [key for key in KEYS if value_of(settings, key) != value_of(base, key)]
            stored[name] = {key: value_of(settings, key) for key in changed}
    return stored


def shapes(data: Path | None) -> pa.Table:
    """Return the lengths and the trees of the documents that `docstrata bench` would time on a GPU."""
    settings = [resolve({"model.name": name}) for name in FAMILIES]
    samples = encoded_samples(settings, data, BATCH_SIZE * DEFAULT_BATCHES["cuda"])
    rows = []
    for name, (corpus, n_words) in zip(FAMILIES, samples, strict=True):
        row = {"model": name, "n_words": n_words, "sentence_lengths": None, "sentence_counts": None}
        for column in ("unit_lengths", "heads", "relations", "document_lengths"):
            row[column] = getattr(corpus, column).tolist()
        if corpus.sentence_lengths is not None:
            row["sentence_lengths"] = corpus.sentence_lengths.rows.tolist()
            row["sentence_counts"] = corpus.sentence_lengths.lengths.tolist()
        rows.append(row)
    return pa.Table.from_pylist(rows)


def main() -> None:
    """Write the presets, and if asked, the shapes, which take a few minutes."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", action="store_true", help="Also store the documents' shapes.")
    parser.add_argument("--data", type=Path, help="Take them from this finished run, and not from IMDb.")
    arguments = parser.parse_args()
    write_json(PRESETS, presets())
    if arguments.shapes or arguments.data:
        write_table(SHAPES, shapes(arguments.data))


if __name__ == "__main__":
    with command_line():
        main()
