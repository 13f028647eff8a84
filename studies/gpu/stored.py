"""Read the presets and the documents' shapes, which `prepare` stores for machines that cannot make them."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from docstrata.members.inputs.encoding import EncodedDocuments, Runs
from docstrata.system.storage import read_json, read_table

PRESETS = Path(__file__).with_name("presets.json")
SHAPES = Path(__file__).with_name("shapes.parquet")
BASE = "han"  # the other presets are stored as their differences from this one


def preset_names() -> list[str]:
    """List the presets whose layers run as kernels."""
    return list(read_json(PRESETS))


def preset(name: str, overrides: dict[str, Any] | None = None) -> Any:
    """Return a preset's settings as attributes, such as `model.hidden`."""
    presets = read_json(PRESETS)
    sections: dict[str, SimpleNamespace] = {}
    for key, value in (presets[BASE] | presets[name] | (overrides or {})).items():
        section, setting = key.split(".")
        setattr(sections.setdefault(section, SimpleNamespace()), setting, value)
    return SimpleNamespace(**sections)


def reviews(name: str) -> tuple[EncodedDocuments, int]:
    """Return the reviews as this preset cuts them, and its vocabulary's size. Words follow Zipf's law."""
    (row,) = [row for row in read_table(SHAPES).to_pylist() if row["model"] == name]
    unit_lengths = np.array(row["unit_lengths"], np.int32)
    frequencies = 1 / np.arange(1, row["n_words"] + 1)
    random = np.random.default_rng(0)
    words = random.choice(row["n_words"], unit_lengths.sum(), p=frequencies / frequencies.sum())
    corpus = EncodedDocuments(
        words=words.astype(np.int32),
        word_tokens=np.zeros(len(words), np.int32),
        unit_lengths=unit_lengths,
        unit_tokens=np.zeros_like(unit_lengths),
        heads=np.array(row["heads"], np.int32),
        relations=np.array(row["relations"], np.int8),
        document_lengths=np.array(row["document_lengths"]),
    )
    if row["sentence_lengths"] is not None:
        corpus.sentence_lengths = Runs(np.array(row["sentence_lengths"]), np.array(row["sentence_counts"]))
    return corpus, row["n_words"]
