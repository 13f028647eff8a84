"""Out-of-fold predictions for every labelled document, and the labels that they cast doubt on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docstrata.api.classifier import Classifier
from docstrata.api.training import trained
from docstrata.corpus.parts import Parts
from docstrata.corpus.tables import DocumentSource
from docstrata.members.inputs.blocks import BLOCK_TOKENS
from docstrata.stack.explain.reasons import Reasons
from docstrata.stack.stack import Stack
from docstrata.system.errors import UserError
from docstrata.system.schemas import TRAIN, VALIDATION
from docstrata.system.storage import read_table

# The members that are too slow for folds are left out.
IN_FOLDS = {"split.every_fold": True, "model.network": False, "model.tune_encoder": False}
MOST_CHARACTERS = 4 * BLOCK_TOKENS  # about what memory holds of the n-grams' folds


@dataclass(frozen=True)
class OutOfFold:
    model: Stack
    settings: dict[str, Any]
    documents: pa.Table  # the labelled ones' id, which is a number, and their text, label and group
    predictions: pa.Table

    @classmethod
    def of(
        cls,
        tables: Iterable[pa.Table],
        chosen: Mapping[str, Any],
        label_type: str = "str",
        source: DocumentSource | None = None,
    ) -> Self:
        settings = {key: value for key, value in chosen.items() if value is not None} | IN_FOLDS
        with trained(_within_limit(tables), settings, label_type, source) as (work, model):
            assert model.held_out is not None
            if len(model.held_out.cells) < Parts(work).rows(TRAIN, VALIDATION).sum():
                raise UserError(
                    "not every row could be held out; use the default members, and fewer rows at a time"
                )
            documents = read_table(work.table("documents"), ["id", "text", "label", "group"])
        predictions = pa.table(model.target.columns(model.held_out.logits))
        return cls(model, settings, documents.take(model.held_out.documents), predictions)

    def table(self) -> pa.Table:
        return self.predictions.add_column(0, "index", self.documents["id"].cast(pa.int64()))

    def doubted(self) -> pa.Table:
        """`index`, `label`, `suggested`, `score` and `text` where the model disagrees, likeliest first."""
        target, cells = self.model.target, self.documents["label"].to_pylist()
        scores, kind = target.doubts(self.predictions, cells), self.model.description.label_type
        labels = {"label": cells, "suggested": target.answered(self.predictions)}
        columns = {name: target.typed(own, kind) for name, own in labels.items()}
        table = pa.table(
            {"index": self.table()["index"], **columns, "score": scores, "text": self.documents["text"]}
        )
        return table.take(np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)])

    def explanations(self, doubted: pa.Table) -> list[Reasons]:
        """Of the suggestions, by a model trained again without these rows, so that it cannot recall them."""
        if not len(doubted):
            return []
        shown, target = doubted["index"].cast(pa.string()).combine_chunks(), self.model.target
        others = self.documents.filter(pc.invert(pc.is_in(self.documents["id"], shown)))
        if len(others) < len(doubted) or len(others["label"].unique()) < 2:
            raise UserError("too few other rows are left to explain these; lower --limit, or write a table")
        found = {
            "data.target": self.model.description.target,
            "tokenize.language": self.model.description.tokenize.language,
        }
        with trained([others], self.settings | found) as (_, model):
            rows = pc.index_in(shown, self.documents["id"].combine_chunks())
            own, answers = self.documents.take(rows).to_pylist(), target.answered(self.predictions.take(rows))
        wanted = (target.names([each["label"], answer]) for each, answer in zip(own, answers, strict=True))
        explained = Classifier(model).explain_all([each["text"] for each in own], wanted)
        shown_first = []
        for each, answer, first in zip(own, answers, explained, strict=True):
            by_label = {why.label: why for why in (first, *first.others)}
            chosen = first if first.labels is not None else by_label.get(answer, first)
            shown_first.append(replace(chosen, row=int(each["id"]), **target.true_fields(each["label"])))
        return shown_first


def _within_limit(tables: Iterable[pa.Table]) -> Iterable[pa.Table]:
    characters = 0
    for table in tables:
        characters += pc.sum(pc.utf8_length(table.filter(pc.is_valid(table["label"]))["text"])).as_py() or 0
        if characters > MOST_CHARACTERS:
            raise UserError(
                f"the labelled text is over the limit of {MOST_CHARACTERS:,} characters; review it in parts"
            )
        yield table
