"""A trained model, applied to raw text."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain, islice, repeat
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pyarrow as pa

from docstrata.api.features import Row, as_rows, with_cells
from docstrata.api.first_release import folder_files
from docstrata.api.texts import texts_or_none
from docstrata.corpus.language_advice import language_warning, other_language_warning, parser_warning
from docstrata.corpus.tables.records import take
from docstrata.corpus.text_keys import text_key
from docstrata.discourse.trivial import reshaped
from docstrata.members.inputs.documents import Documents
from docstrata.members.inputs.encoding import EncodedDocuments, encode
from docstrata.stack.drift import ACCEPTED, FLAGGED, OUTCOMES, has_drifted, on_the_safe_side
from docstrata.stack.explain.attribution import explanations
from docstrata.stack.explain.contributions import require_short_enough
from docstrata.stack.explain.explanation import Explanation
from docstrata.stack.explain.reliance import reliance_in, stored_reliance
from docstrata.stack.explain.restoring import restore
from docstrata.stack.folder import read_model, write_model
from docstrata.stack.rules import Rule, class_index, note_short_texts, rule_for
from docstrata.stack.stack import TRAIN_AGAIN, Stack, from_files
from docstrata.stack.suggestion import Pool, worth_labelling
from docstrata.system.errors import UserError
from docstrata.system.runtime import asked_device
from docstrata.targets.evaluation.promise import require_share
from docstrata.text.cleaning import has_words
from docstrata.text.tokenize import tokenize

if TYPE_CHECKING:
    import torch

    from docstrata.discourse.parser import Parser

CHUNK_DOCUMENTS = 1000
CHUNK_CHARACTERS = 2_000_000
SUGGESTED = 50
MOST_SUGGESTED = 5000

log = logging.getLogger(__name__)


class Classifier:
    """This is a trained model. Get one from `docstrata.train` or `docstrata.load`.

    Its methods take a list or a series of texts, or a data frame with the columns that it was trained on.
    A model that reads other columns takes them in that frame, or beside the texts as `features`.
    """

    def __init__(self, model: Stack) -> None:
        self.model = model
        self.description = model.description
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
        """Open a model folder, as `docstrata.load` does."""
        model = read_model(Path(folder).expanduser(), asked_device(device))
        return cls(model if cascade else model.without_cascade())

    def save(self, folder: str | PathLike[str]) -> None:
        """Write a model folder. It replaces an earlier model there, and nothing else."""
        write_model(self.model, Path(folder).expanduser())

    @cached_property
    def device(self) -> "torch.device":
        """This is the device on which the model's network and parser run."""
        return self.model.device

    @property
    def labels(self) -> list[Any]:
        """These are the classes, in the order of `predict_proba`'s columns. A model of a number has none."""
        return self.model.target.typed_labels(self.description.label_type)

    @property
    def features(self) -> list[str]:
        """These are the columns that the model reads beside the text."""
        return self.model.features

    @property
    def highest_precision(self) -> float:
        """This is the highest precision that `predict` can promise."""
        return self.model.promise.highest

    def highest_recall(self, label: Any) -> float:
        """Return the highest recall of this class that `flag` can promise."""
        index = class_index(self.model, label)
        return self.model.by_class.recall(index).highest

    def predict(
        self,
        texts: Iterable[str | None],
        precision: float | None = None,
        *,
        label: Any = None,
        features: Any = None,
    ) -> list[Any]:
        """Return a label, a list of labels or a number for each text, and None for a missing one.

        With `precision`, at least that share of the labels is right, and the other texts get None.
        With `label` too, the promise is about that class, and no other is given.
        """
        is_given = []

        def noting_gaps() -> Iterator[str | None]:
            for text in self._given(texts, features):
                is_given.append(text.has_text if isinstance(text, Row) else text is not None)
                yield text

        target = self.model.target
        rule = rule_for(self.model, precision, label=label)
        if rule is None:
            answers = []
            for documents in self._read(noting_gaps()):
                answers += self.model.decisions(documents)
            accepted = is_given
        else:
            table = self.predict_table(noting_gaps(), precision, label=label)
            answers = target.answered(table)
            if rule.label is not None:
                answers = [target.cell_of(rule.label)] * len(answers)
            accepted = table[ACCEPTED].to_pylist()
        return [answer if kept else None for answer, kept in zip(self._typed(answers), accepted, strict=True)]

    def flag(
        self, texts: Iterable[str | None], label: Any, recall: float, *, features: Any = None
    ) -> list[bool]:
        """Tell for each text whether to read it, so that at least this share of the class is found."""
        require_share("recall", recall)
        return self.predict_table(texts, recall=recall, label=label, features=features)[FLAGGED].to_pylist()

    def predict_proba(self, texts: Iterable[str | None], *, features: Any = None) -> np.ndarray:
        """Return probabilities, [texts, labels], which are calibrated if there were labels to hold out."""
        return self.model.target.probabilities(self._logits(self._given(texts, features)))

    def predict_table(
        self,
        texts: Iterable[str | None],
        precision: float | None = None,
        *,
        recall: float | None = None,
        label: Any = None,
        features: Any = None,
    ) -> pa.Table:
        """Return the columns of `docstrata predict`, with a `note` where a prediction means little."""
        rule = rule_for(self.model, precision, recall, label)
        predictions = self.predict_tokenized(self._given(texts, features), None, rule)
        if rule is not None and has_drifted(Counter(predictions["note"].to_pylist())):
            log.warning(
                "too many of these texts are unlike the training documents, so %s", OUTCOMES[rule.column]
            )
            return on_the_safe_side(predictions, rule.column)
        return predictions

    def predict_tokenized(
        self, texts: Iterable[str | None], tokens: pa.Table | None, rule: Rule | None = None
    ) -> pa.Table:
        """Do as `predict_table` for part of a file, in which each text is judged on its own merits.

        `tokens` may hold a row for each text, made of its visible part with this model's settings.
        """
        logits = [self._no_logits()]
        notes = []
        ranks = []
        for documents in self._read(texts, tokens):
            chunk_logits, chunk_notes = self.model.logits_and_notes(documents)
            logits.append(chunk_logits)
            if rule is not None:
                chunk_notes = note_short_texts(self.model, documents, chunk_notes)
                ranks += rule.rank(self.model, documents)
            notes += chunk_notes.tolist()
        columns = self.model.columns(np.concatenate(logits), notes)
        columns["note"] = pa.array(notes, pa.string())
        if rule is None:
            return pa.table(columns)
        return rule.applied(self.model.target, pa.table(columns), ranks)

    def familiarity(self, texts: Iterable[str]) -> np.ndarray:
        """Say how like the training documents each text is. Below 0, its note is "unfamiliar"."""
        if self.model.familiarity is None:
            raise UserError(f"this model cannot tell what is familiar; {TRAIN_AGAIN}")
        margins = [self.model.logits_and_familiarities(documents)[1] for documents in self._read(texts)]
        return np.concatenate([[], *margins])

    def vectors(self, texts: Iterable[str]) -> np.ndarray:
        """Return vectors of length 1, [texts, width]: the encoder's, or without one, hashed TF-IDF."""
        if self.features and not hasattr(texts, "columns"):  # a vector is of the text alone
            texts = [with_cells(text, dict.fromkeys(self.features)) for text in texts_or_none(texts)]
        vectors = [self.model.vectors(documents) for documents in self._read(texts)]
        return np.concatenate(vectors or [np.empty((0, 0))])

    def suggest(self, texts: Iterable[str], limit: int = SUGGESTED, *, features: Any = None) -> pa.Table:
        """Choose the texts most worth labelling: each one's `index`, and the columns of its prediction."""
        is_whole = isinstance(limit, int | np.integer) and not isinstance(limit, bool)
        if not is_whole or not 1 <= limit <= MOST_SUGGESTED:
            raise UserError(
                f"the limit is {limit!r}, but must be a whole number from 1 to {MOST_SUGGESTED:,}"
            )
        chosen = worth_labelling(self._pools(self._given(texts, features)), limit)
        rows = np.empty(0, np.int64) if chosen is None else chosen.rows
        logits = self._no_logits() if chosen is None else chosen.logits
        return pa.table({"index": pa.array(rows, pa.int64())} | self.model.target.columns(logits))

    def predict_by_member(self, texts: Iterable[str]) -> dict[str, list[Any]]:
        """Return the answers of the whole model, under "stack", and those that each member gives alone."""
        model = self.model
        answers: dict[str, list[Any]] = {name: [] for name in ("stack", *model.members)}
        for documents in self._read(texts):
            for name, scores in zip(model.members, model.scores(documents), strict=True):
                answers[name] += self._typed(model.target.answers(scores))
            answers["stack"] += self._typed(model.decisions(documents))
        return answers

    def explain(self, text: str, *, features: Mapping[str, Any] | None = None) -> Explanation:
        """Show what decided the prediction for one text. `features` has its other values, by column."""
        if not isinstance(text, str):
            raise UserError("explain takes one text; use explain_all for several")
        rows: Any = features
        if hasattr(features, "keys") and not hasattr(features, "columns"):  # one row, rather than a frame
            rows = [dict(rows)]
        return next(self.explain_all([text], features=rows))

    def explain_all(
        self, texts: Iterable[str], also: Iterable[Iterable[Any]] = (), *, features: Any = None
    ) -> Iterator[Explanation]:
        """Explain each text. `also` has further labels for each, which go to its explanation's `others`."""
        typed = dict(zip(self.description.labels, self.labels, strict=False))
        further = chain(([str(label) for label in labels] for labels in also), repeat([]))
        language = self.description.tokenize.language
        for chunk in self._chunks(self._given(texts, features)):
            documents = self._documents(chunk)
            require_short_enough(self.model, documents)
            other_labels = list(islice(further, len(chunk)))
            explained = explanations(self.model, documents.texts, documents, other_labels)
            for text, explanation in zip(chunk, explained, strict=True):
                restore(explanation, str(text), self.model.ignoring)
                explanation.language_warning = other_language_warning(explanation.text, language)
                for view in (explanation, *explanation.others):
                    view.label = typed.get(view.label, view.label)
                    if view.labels:
                        view.labels = [typed[label] for label in view.labels]
                yield explanation

    def relies_on(self, texts: Iterable[str] | None = None, *, features: Any = None) -> pa.Table:
        """List the words and phrases that count most for each class, as in the report or in these texts."""
        if texts is None:
            return stored_reliance(self.model)
        return reliance_in(self.model, self._read(self._given(texts, features)))

    def _pools(self, texts: Iterable[str | None]) -> Iterator[Pool]:
        model = self.model.without_cascade()  # the encoder reads every text for its vector
        start = 0
        for documents in self._read(texts):
            rows = np.arange(start, start + len(documents))
            start += len(documents)
            logits = model.logits(documents)
            keys = np.array(list(map(text_key, documents.texts)))
            _, margins = model.target.pseudo_labels(logits)
            pool = Pool(rows, keys, margins, model.vectors(documents), logits)
            yield pool.take(np.array(list(map(has_words, documents.texts))))

    def _typed(self, answers: list[str]) -> list[Any]:
        return self.model.target.typed(answers, self.description.label_type)

    def _given(self, texts: Iterable[str | None], features: Any = None) -> Iterator[str | None]:
        """Yield the checked texts, which carry their cells if the model reads any."""
        if self.features:
            return as_rows(texts, features, self.description.text_columns, self.features)
        if features is not None:
            raise UserError("this model reads no other columns; leave out features, or train with them")
        return texts_or_none(texts, self.description.text_columns)

    def _chunks(self, texts: Iterable[str | None]) -> Iterator[list[str]]:
        checked = ("" if text is None else text for text in self._given(texts))
        while chunk := take(checked, len, CHUNK_DOCUMENTS, CHUNK_CHARACTERS):
            yield chunk

    def _read(self, texts: Iterable[str | None], tokens: pa.Table | None = None) -> Iterator[Documents]:
        start = 0
        for chunk in self._chunks(texts):
            ready = None if tokens is None else tokens.take(np.arange(start, start + len(chunk)))
            start += len(chunk)
            yield self._documents(chunk, ready)

    def _no_logits(self) -> np.ndarray:
        return np.empty((0, len(self.description.labels)))

    def _logits(self, texts: Iterable[str | None]) -> np.ndarray:
        logits = [self.model.logits(documents) for documents in self._read(texts)]
        return np.concatenate([self._no_logits(), *logits])

    def _documents(self, texts: list[str], tokens: pa.Table | None = None) -> Documents:
        visible = self.model.ignoring.visible(list(map(str, texts)))
        if not self._warned_of_language and (warning := self._language_warning(visible)):
            self._warned_of_language = True
            log.warning("%s", warning)
        rows = cast(list[Row], texts)
        features = {name: [row.cells[name] for row in rows] for name in self.features}
        tokenized = self._tokenize if tokens is None else tokens
        return Documents(visible, tokenized, self._units, features=features)

    def _tokenize(self, texts: list[str]) -> pa.Table:
        settings = self.description.tokenize
        return tokenize(
            texts, settings.language, settings.sentence_per_line, settings.rules, self.model.splitter
        )

    def _language_warning(self, texts: list[str]) -> str | None:
        settings = self.description.tokenize
        unspaced = language_warning(texts, settings.language, self._scripts) if settings.rules == 1 else None
        return unspaced or (None if self.description.trees == "none" else parser_warning(texts))

    def _units(self, tokens: pa.Table) -> EncodedDocuments:
        shape = self.description.trees
        trees = None
        if shape != "none":
            trees = reshaped(self._parser.parse(tokens), shape, self.description.conversion)
        return encode(tokens, trees, self.model.vocabulary, self.description.model)

    @cached_property
    def _scripts(self) -> Counter:
        """These count all the texts so far, so that advice on the language follows their majority."""
        return Counter()

    @cached_property
    def _parser(self) -> "Parser":
        from docstrata.discourse.parser import Parser

        assert self.model.parser_weights is not None
        return Parser.from_bytes(self.model.parser_weights, self.device)
