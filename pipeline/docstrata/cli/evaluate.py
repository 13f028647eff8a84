"""docstrata evaluate: scores on another labelled file."""

import heapq
import json
import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Option

from docstrata.cli import options
from docstrata.system.console import progress
from docstrata.system.errors import UserError

if TYPE_CHECKING:
    import pyarrow as pa

    from docstrata.api.classifier import Classifier
    from docstrata.corpus.tables import DocumentSource

FAITHFULNESS_DOCUMENTS = 200

log = logging.getLogger(__name__)


def evaluate(
    folder: options.ModelFolder,
    file: options.File,
    as_json: options.Json = False,
    faithfulness: Annotated[
        bool,
        Option("--faithfulness", help=f"Test the explanations too, on {FAITHFULNESS_DOCUMENTS} documents."),
    ] = False,
    text: options.Text = None,
    label: options.Label = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    device: options.Device = None,
    split: options.TestSplit = None,
    precision: options.Precision = None,
    no_cascade: options.NoCascade = False,
) -> None:
    """Score a model on a labelled file."""
    import numpy as np

    from docstrata.api.bulk import predict_stream
    from docstrata.cli.inputs import open_model_and_file
    from docstrata.corpus.screening import text_key
    from docstrata.corpus.tables import TableOptions
    from docstrata.stack.explain.faithfulness import deletion_test
    from docstrata.targets.evaluation.promise import Claims
    from docstrata.targets.evaluation.scores import warn_of_unseen
    from docstrata.targets.evaluation.summary import MAJORITY, format_promises, format_scores

    truth: list[str] = []
    predicted: list[str] = []
    sample: list[str] = []
    claims: list[Claims] = []
    skipped: Counter[str] = Counter()
    table = TableOptions(text=tuple(text or ()), split=split, sheet=sheet, encoding=encoding).with_labels(
        label
    )
    with (
        open_model_and_file(folder, device, file, table, "required", None, not no_cascade) as (model, source),
        progress("documents", None) as advance,
    ):
        for batch, predictions in predict_stream(model, scorable(source, split, skipped, model), precision):
            truth += batch["label"].to_pylist()
            predicted += model.model.target.answered(predictions)
            if precision is not None and len(batch):
                claims.append(model.model.claims(predictions, batch["label"].to_pylist()))
            if faithfulness:  # a sample that the order of the rows does not bias
                sample += batch["text"].to_pylist()
                sample = heapq.nsmallest(FAITHFULNESS_DOCUMENTS, sample, key=text_key)
            advance(len(batch))

    target = model.model.target
    scores, majority = (
        target.score(truth, predicted),
        target.score(truth, [target.constant_answer(truth)] * len(truth)),
    )
    warn_of_unseen(scores, target.labels)
    falls = deletion_test(list(model.explain_all(sample)), model.predict_proba) if faithfulness else None
    promises, asked = [], {}
    if precision is not None:
        promises = model.model.promise.outcomes(
            Claims(*map(np.concatenate, zip(*claims, strict=True))), (precision,)
        )
        asked = next(each for each in promises if each["promised"] == precision) | {"promises": promises}
    if as_json:
        extras = (
            scores.figures() | {f"majority_{scores.metric.key}": majority.score, "skipped": skipped} | asked
        )
        print(
            json.dumps(
                asdict(cast(Any, scores)) | extras | ({"faithfulness": falls} if falls else {}), indent=2
            )
        )
        return
    print(format_scores({model.description.model.name: scores, MAJORITY: majority}))
    if promises:
        print(f"\n{format_promises(promises)}")
    if falls:
        print(
            f"\nDeleting a tenth of the words of {falls['documents']} documents lowers the predicted class's "
            f"probability by {falls['top_fall']:.3f} if they are the top-ranked, "
            f"and by {falls['random_fall']:.3f} if they are random."
        )


def scorable(
    source: "DocumentSource", split: str | None, skipped: Counter[str], model: "Classifier | None" = None
) -> Iterator["pa.Table"]:
    """The rows that have words and a label, and given a split column, are its test rows.

    With a model, their labels are as it spells them.
    """
    import pyarrow as pa

    from docstrata.corpus.screening import has_words
    from docstrata.system.schemas import TEST

    def obstacle(text: str, label: str | None, part: str | None) -> str:
        if split and part != TEST:
            return "another part"
        return "no label" if not label else "" if has_words(text) else "no words"

    found = 0
    for batch in source.batches():
        if model:
            from docstrata.cli.inputs import true_labels

            cells = pa.array(true_labels(batch, model, source), pa.string())
            batch = batch.set_column(batch.column_names.index("label"), "label", cells)
        reasons = list(map(obstacle, *(batch[name].to_pylist() for name in ("text", "label", "part"))))
        skipped.update(filter(None, reasons))
        found += reasons.count("")
        yield batch.filter([not reason for reason in reasons])
    if not found:
        rows, flags = ("test row", "--split, --text") if split else ("row", "--text")
        raise UserError(f"no {rows} of {source.name} has both words and a label; check {flags} and --label")
    for reason, count in skipped.items():
        log.warning("rows left out of the scores for %s: %d", reason, count)
