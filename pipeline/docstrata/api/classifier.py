"""A trained model, applied to raw text."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from docstrata.corpus.screening import has_words, language_warning
from docstrata.corpus.tables import limits
from docstrata.discourse.parser import Parser
from docstrata.discourse.trivial import reshaped
from docstrata.explain.attribution import explain_documents
from docstrata.explain.explanation import Explanation
from docstrata.inputs.encoding import EncodedDocuments, encode
from docstrata.ragged.backends import choose_backend
from docstrata.stack.folder import PARSER, AnyModel, TrainedModel, read_model, write_model
from docstrata.stack.inference import predict_probabilities, with_extras
from docstrata.system.errors import UserError
from docstrata.system.runtime import choose_device
from docstrata.system.storage import scratch_folder
from docstrata.text.tokenize import tokenize

CHUNK_DOCUMENTS, CHUNK_CHARACTERS = 1000, 2_000_000
_LABEL_TYPES: dict[str, Callable[[str], Any]] = {
    "str": str,
    "int": int,
    "float": float,
    "bool": "True".__eq__,
}

log = logging.getLogger(__name__)


class Classifier:
    """Get one from `docstrata.train` or `docstrata.load`."""

    def __init__(self, model: AnyModel) -> None:
        self.model, self.description = model, model.description
        self.device = model.network.vectors.device if isinstance(model, TrainedModel) else torch.device("cpu")
        self._path = choose_backend(self.device)
        self._warned_of_language = False

    @classmethod
    def load(cls, folder: str | PathLike[str], device: str | None = None) -> "Classifier":
        return cls(read_model(Path(folder).expanduser(), choose_device(device)))

    def save(self, folder: str | PathLike[str]) -> None:
        write_model(self.model, Path(folder).expanduser())

    @property
    def labels(self) -> list[Any]:
        """The classes, in the order of `predict_proba`'s columns."""
        return list(map(_LABEL_TYPES[self.description.label_type], self.description.labels))

    def predict(self, texts: Iterable[str]) -> list[Any]:
        labels = self.labels
        return [labels[index] for index in self.predict_proba(texts).argmax(1)]

    def predict_proba(self, texts: Iterable[str]) -> np.ndarray:
        """[texts, labels], calibrated on the validation data."""
        return self._predict(texts)[0]

    def predict_table(self, texts: Iterable[str]) -> pa.Table:
        """`label`, `confidence`, `p_CLASS`, and a `note` on a text that gave the model nothing to read."""
        (chances, notes), labels = self._predict(texts), self.description.labels
        columns = {"label": pa.array(labels).take(chances.argmax(1)), "confidence": chances.max(1)}
        columns |= {f"p_{label}": column for label, column in zip(labels, chances.T, strict=True)}
        return pa.table(columns | {"note": pa.array(notes, pa.string())})

    def explain(self, text: str) -> Explanation:
        if not isinstance(text, str):
            raise UserError("explain takes one text; use explain_all for several")
        return next(self.explain_all([text]))

    def explain_all(self, texts: Iterable[str]) -> Iterator[Explanation]:
        for chunk in _chunks(texts):
            yield from explain_documents(self.model, self._path, chunk, *self._read(chunk))

    def _predict(self, texts: Iterable[str]) -> tuple[np.ndarray, list[str]]:
        chances, notes = [np.empty((0, len(self.description.labels)))], []
        for chunk in _chunks(texts):
            tokens, corpus = self._read(chunk)
            chances.append(predict_probabilities(self.model, self._path, tokens, corpus))
            for text, known in zip(chunk, corpus.readable(), strict=True):
                notes.append("empty" if not has_words(text) else "" if known else "no known words")
        return np.concatenate(chances), notes

    def _read(self, texts: list[str]) -> tuple[pa.Table, EncodedDocuments]:
        settings, shape = self.description.tokenize, self.description.trees
        if not self._warned_of_language and (warning := language_warning(texts, settings.language)):
            self._warned_of_language = True
            log.warning("%s", warning)
        tokens = tokenize(texts, settings.language, settings.sentence_per_line)
        trees = None if shape == "none" else reshaped(self._parser.parse(tokens), shape)
        corpus = encode(tokens, trees, self.model.vocabulary, self.description.model)
        return tokens, with_extras(self.model, tokens, corpus)

    @cached_property
    def _parser(self) -> Parser:
        assert isinstance(self.model, TrainedModel) and self.model.parser_weights is not None
        with scratch_folder(None) as folder:
            (path := folder / PARSER).write_bytes(self.model.parser_weights)
            return Parser.load(path, self.device)


def checked_texts(texts: Iterable[Any]) -> Iterator[str]:
    """Strings within the size limit. A missing value is an empty text."""
    if isinstance(texts, str | bytes) or hasattr(texts, "columns"):
        raise UserError(f"texts must be a list or a series of strings, not a {type(texts).__name__}")
    for index, text in enumerate(texts):
        if is_missing(text):
            text = ""
        if not isinstance(text, str):
            raise UserError(f"texts[{index}] is a {type(text).__name__}; every text must be a string")
        limits.require_within(
            len(text), limits.DOCUMENT_CHARACTERS, "characters", f"texts[{index}]", "split it"
        )
        yield text


def is_missing(value: Any) -> bool:
    """None, NaN or pandas' NA."""
    return (
        value is None or (isinstance(value, float) and math.isnan(value)) or type(value).__name__ == "NAType"
    )


def _chunks(texts: Iterable[str]) -> Iterator[list[str]]:
    chunk: list[str] = []
    characters = 0
    for text in checked_texts(texts):
        chunk.append(text)
        characters += len(text)
        if len(chunk) == CHUNK_DOCUMENTS or characters >= CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
