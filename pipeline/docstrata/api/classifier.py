"""A trained model, applied to raw text."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain, islice, repeat
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docstrata.api.first_release import folder_files
from docstrata.corpus.language_advice import language_warning, parser_warning
from docstrata.corpus.screening import text_key
from docstrata.corpus.tables import limits
from docstrata.corpus.tables.records import take
from docstrata.discourse.trivial import reshaped
from docstrata.members.inputs.documents import Documents
from docstrata.members.inputs.encoding import EncodedDocuments, encode
from docstrata.stack.explain.attribution import explanations, longest_explained
from docstrata.stack.explain.explanation import Explanation
from docstrata.stack.folder import read_model, write_model
from docstrata.stack.stack import TRAIN_AGAIN, UNFAMILIAR, Stack, from_files
from docstrata.stack.suggestion import Pool, worth_labelling
from docstrata.system.errors import UserError
from docstrata.system.runtime import asked_device
from docstrata.text.cleaning import has_words
from docstrata.text.tokenize import tokenize

if TYPE_CHECKING:
    import torch

    from docstrata.discourse.parser import Parser

CHUNK_DOCUMENTS, CHUNK_CHARACTERS = 1000, 2_000_000
SUGGESTED, MOST_SUGGESTED = 50, 5000

log = logging.getLogger(__name__)


class Classifier:
    """Get one from `docstrata.train` or `docstrata.load`."""

    def __init__(self, model: Stack) -> None:
        self.model, self.description = model, model.description
        self._warned_of_language = False

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model,)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Only a pickle of release 0.1.0 has a state."""
        Classifier.__init__(self, from_files(folder_files(state["model"]), state["device"]))

    @classmethod
    def load(
        cls, folder: str | PathLike[str], device: str | None = None, cascade: bool = True
    ) -> "Classifier":
        model = read_model(Path(folder).expanduser(), asked_device(device))
        return cls(model if cascade else model.without_cascade())

    def save(self, folder: str | PathLike[str]) -> None:
        write_model(self.model, Path(folder).expanduser())

    @cached_property
    def device(self) -> "torch.device":
        return self.model.device

    @property
    def labels(self) -> list[Any]:
        """The classes, in the order of `predict_proba`'s columns. A model of a number has none."""
        return self.model.target.typed_labels(self.description.label_type)

    @property
    def highest_precision(self) -> float:
        """That `predict` can promise."""
        return self.model.promise.highest

    def predict(self, texts: Iterable[str], precision: float | None = None) -> list[Any]:
        """For each text: a label, a list of labels, or a number.

        With `precision`, at least that share of the labels is right, and the other texts get None.
        """
        if precision is None:
            return self._typed(self.model.target.answers(self._logits(texts)))
        table = self.predict_table(texts, precision)
        answers = self._typed(self.model.target.answered(table))
        return [
            each if accepted else None
            for each, accepted in zip(answers, table["accepted"].to_pylist(), strict=True)
        ]

    def predict_proba(self, texts: Iterable[str]) -> np.ndarray:
        """[texts, labels], calibrated on held-out documents."""
        return self.model.target.probabilities(self._logits(texts))

    def predict_table(self, texts: Iterable[str], precision: float | None = None) -> pa.Table:
        """The columns of `docstrata predict`, with a `note` on a text whose prediction means little."""
        return self.predict_tokenized(texts, None, precision)

    def predict_tokenized(
        self, texts: Iterable[str], tokens: pa.Table | None, precision: float | None = None
    ) -> pa.Table:
        """`predict_table`, where `tokens` may hold a row for each text, made with this model's settings."""
        threshold = None if precision is None else self.model.promise.threshold(precision)
        logits, notes, target = [np.empty((0, len(self.description.labels)))], [], self.model.target
        for chunk, documents in self._read(texts, tokens):
            own, familiarities = self.model.logits_and_familiarities(documents)
            logits.append(own)
            notes += self._notes(chunk, documents, familiarities)
        columns = target.columns(np.concatenate(logits))
        if threshold is not None:
            columns["accepted"] = (target.certainty(pa.table(columns)) >= threshold) & ~np.array(notes, bool)
        return pa.table(columns | {"note": pa.array(notes, pa.string())})

    def familiarity(self, texts: Iterable[str]) -> np.ndarray:
        """[texts]: how like the training documents each is. Below 0, its note is "unfamiliar"."""
        if self.model.familiarity is None:
            raise UserError(f"this model cannot tell what is familiar; {TRAIN_AGAIN}")
        return np.concatenate(
            [[], *(self.model.logits_and_familiarities(each)[1] for _, each in self._read(texts))]
        )

    def vectors(self, texts: Iterable[str]) -> np.ndarray:
        """[texts, width], each of length 1: the encoder's, or for a model with none, hashed TF-IDF."""
        return np.concatenate(
            [self.model.vectors(each) for _, each in self._read(texts)] or [np.empty((0, 0))]
        )

    def suggest(self, texts: Iterable[str], limit: int = SUGGESTED) -> pa.Table:
        """Those most worth labelling: each one's `index`, and the columns of its prediction."""
        if (
            isinstance(limit, bool)
            or not isinstance(limit, int | np.integer)
            or not 1 <= limit <= MOST_SUGGESTED
        ):
            raise UserError(
                f"the limit is {limit!r}, but must be a whole number from 1 to {MOST_SUGGESTED:,}"
            )
        model = self.model.without_cascade()  # the encoder reads every text for its vector

        def pools(start: int = 0) -> Iterator[Pool]:
            for chunk, documents in self._read(texts):
                places, logits = np.arange(start, start := start + len(chunk)), model.logits(documents)
                keys, leads = np.array(list(map(text_key, chunk))), model.target.pseudo_labels(logits)[1]
                yield Pool(places, keys, leads, model.vectors(documents), logits).take(
                    np.array(list(map(has_words, chunk)))
                )

        chosen = worth_labelling(pools(), limit)
        logits = np.empty((0, len(self.description.labels))) if chosen is None else chosen.logits
        places = pa.array([] if chosen is None else chosen.places, pa.int64())
        return pa.table({"index": places} | model.target.columns(logits))

    def predict_by_member(self, texts: Iterable[str]) -> dict[str, list[Any]]:
        """The answers of the whole model, under "stack", and those that each member gives alone."""
        model = self.model
        answers: dict[str, list[Any]] = {name: [] for name in ("stack", *model.members)}
        for _, documents in self._read(texts):
            scores = model.scores(documents)
            for own, logits in zip(answers.values(), [model.logits(documents), *scores], strict=True):
                own += self._typed(model.target.answers(logits))
        return answers

    def explain(self, text: str) -> Explanation:
        if not isinstance(text, str):
            raise UserError("explain takes one text; use explain_all for several")
        return next(self.explain_all([text]))

    def explain_all(self, texts: Iterable[str], also: Iterable[Iterable[Any]] = ()) -> Iterator[Explanation]:
        """`also` has further labels to explain for each text, which go to its explanation's `others`."""
        typed = dict(zip(self.description.labels, self.labels, strict=False))
        further = chain(([str(label) for label in labels] for labels in also), repeat([]))
        for chunk in _chunks(texts):
            tokens, limit = self._tokenize(chunk), longest_explained(self.model)
            for text, length in zip(chunk, pc.list_value_length(tokens["words"]).to_pylist(), strict=True):
                limits.require_within(
                    length, limit, "words to explain", f"The text {text[:40]!r}…", "split it"
                )
            for explanation in explanations(
                self.model, chunk, self._encode(tokens), list(islice(further, len(chunk)))
            ):
                for each in (explanation, *explanation.others):
                    each.label = typed.get(each.label, each.label)
                    each.labels = each.labels and [typed[label] for label in each.labels]
                yield explanation

    def _typed(self, answers: list[str]) -> list[Any]:
        return self.model.target.typed(answers, self.description.label_type)

    def _read(
        self, texts: Iterable[str], tokens: pa.Table | None = None
    ) -> Iterator[tuple[list[str], Documents]]:
        start = 0
        for chunk in _chunks(texts):
            ready = None if tokens is None else tokens.take(np.arange(start, start := start + len(chunk)))
            yield chunk, self._encode(self._tokenize(chunk, ready))

    def _logits(self, texts: Iterable[str]) -> np.ndarray:
        logits = (self.model.logits(documents) for _, documents in self._read(texts))
        return np.concatenate([np.empty((0, len(self.description.labels))), *logits])

    def _notes(self, texts: list[str], documents: Documents, familiarities: np.ndarray) -> list[str]:
        causes = {
            "empty": [not has_words(text, self.description.tokenize.rules) for text in texts],
            "no known words": ~self.model.readable(documents),
            UNFAMILIAR: familiarities < 0,
        }
        return np.select(list(map(np.array, causes.values())), list(causes), "").tolist()

    def _tokenize(self, texts: list[str], ready: pa.Table | None = None) -> pa.Table:
        settings = self.description.tokenize
        if not self._warned_of_language and (warning := self._language_warning(texts)):
            self._warned_of_language = True
            log.warning("%s", warning)
        if ready is not None:
            return ready
        return tokenize(
            texts, settings.language, settings.sentence_per_line, settings.rules, self.model.splitter
        )

    def _language_warning(self, texts: list[str]) -> str | None:
        settings = self.description.tokenize
        unspaced = language_warning(texts, settings.language, self._scripts) if settings.rules == 1 else None
        return unspaced or (None if self.description.trees == "none" else parser_warning(texts))

    def _encode(self, tokens: pa.Table) -> Documents:
        return Documents(tokens, self._units)

    def _units(self, tokens: pa.Table) -> EncodedDocuments:
        shape = self.description.trees
        trees = None if shape == "none" else reshaped(self._parser.parse(tokens), shape)
        return encode(tokens, trees, self.model.vocabulary, self.description.model)

    @cached_property
    def _scripts(self) -> Counter:
        """Of all the texts so far, so that advice on the language follows their majority."""
        return Counter()

    @cached_property
    def _parser(self) -> "Parser":
        from docstrata.discourse.parser import Parser

        assert self.model.parser_weights is not None
        return Parser.from_bytes(self.model.parser_weights, self.device)


def checked_texts(texts: Any) -> Iterator[str]:
    """Strings within the size limit. A missing value is an empty text."""
    if getattr(texts, "shape", ())[1:] == (1,):  # a table of one column
        texts = np.asarray(texts, object)[:, 0]
    if isinstance(texts, pa.Array | pa.ChunkedArray):
        texts = texts.to_pylist()
    if isinstance(texts, str | bytes | Mapping) or hasattr(texts, "columns") or not np.iterable(texts):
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
    checked = checked_texts(texts)
    while chunk := take(checked, len, CHUNK_DOCUMENTS, CHUNK_CHARACTERS):
        yield chunk
