"""Supervised fastText, tuned by its own search and then trained again on all the rows."""

import logging
import re
import tempfile
from pathlib import Path
from typing import Any

import fasttext
from fasttext import FastText

from studies.suite.systems import WHOLE, Predict

_LABEL = "__label__"
_PUNCTUATION = re.compile(r"([.!?,'/()])")
_TUNED = ("epoch", "lr", "dim", "wordNgrams", "minn", "maxn", "bucket", "loss")

log = logging.getLogger("docstrata.studies")


def fit(
    texts: list[str],
    labels: list[str],
    seed: int,
    *,
    seconds: int,
    held_out: float,
    start: dict[str, Any],
    fixed: dict[str, Any],
) -> Predict:
    """The rows come shuffled, so the first of them can be held out."""
    classes, n_held = sorted(set(labels)), round(held_out * len(texts))
    # Numbered, since fastText would end a label at a space.
    lines = [
        f"{_LABEL}{classes.index(label)} {prepared(text)}\n"
        for text, label in zip(texts, labels, strict=True)
    ]
    options = {"thread": 1, "verbose": 0, "seed": seed}
    with tempfile.TemporaryDirectory() as folder:
        held, rest, whole = (str(Path(folder) / name) for name in ("held", "rest", "whole"))
        for file, part in ((held, lines[:n_held]), (rest, lines[n_held:]), (whole, lines)):
            Path(file).write_text("".join(part), encoding="utf-8")
        search = {"input": rest, "autotuneValidationFile": held, "autotuneDuration": seconds}
        model = _autotune(start, fixed | search | options)
        chosen = {name: getattr(model.f.getArgs(), name) for name in _TUNED}
        chosen["loss"] = chosen["loss"].name
        log.info("fastText chose %s", chosen)
        try:
            model = fasttext.train_supervised(whole, **chosen, **options)
        except RuntimeError as error:
            # The search can settle on a learning rate at the edge of divergence.
            log.warning("fastText failed on all the rows (%s), so the search's model is kept", error)

    def predict(unseen: list[str]) -> dict[str, list[str]]:
        answers, _ = model.predict([prepared(text) for text in unseen])
        return {WHOLE: [classes[int(best.removeprefix(_LABEL))] for (best,) in answers]}

    return predict


def _autotune(start: dict[str, Any], fixed: dict[str, Any]) -> Any:
    """`train_supervised` fixes every setting that it is given, so it cannot be told where to start."""
    supervised = {"model": "supervised", "loss": "softmax", "minCount": 1, "minn": 0, "maxn": 0}
    arguments = FastText._build_args(FastText.unsupervised_default | supervised | start | fixed, set(fixed))
    model = FastText._FastText(args=arguments)
    FastText.fasttext.train(model.f, arguments)
    return model


def prepared(text: str) -> str:
    """As in fastText's tutorial: lower case, with spaces around punctuation, on one line."""
    # A word with the labels' prefix would be read as a label.
    return " ".join(_PUNCTUATION.sub(r" \1 ", text.lower().replace(_LABEL, " ")).split())
