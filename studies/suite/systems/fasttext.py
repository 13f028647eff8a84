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
    labels: list[Any],
    seed: int,
    *,
    seconds: int,
    held_out: float,
    start: dict[str, Any],
    fixed: dict[str, Any],
) -> Predict:
    """Search for settings on the first rows, which come shuffled, and train with them on all."""
    has_tags = isinstance(labels[0], list)
    n_held = round(held_out * len(texts))
    tags_by_text = labels if has_tags else [[label] for label in labels]
    classes = sorted({tag for tags in tags_by_text for tag in tags})
    if has_tags:
        fixed = {**fixed, "loss": "ova"}  # as its tutorial advises, with a threshold of 0.5
    # The labels are numbered, since fastText would end one at a space.
    lines = [
        "".join(f"{_LABEL}{classes.index(tag)} " for tag in tags) + f"{prepared(text)}\n"
        for text, tags in zip(texts, tags_by_text, strict=True)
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

    def class_of(name: str) -> Any:
        return classes[int(name.removeprefix(_LABEL))]

    def predict(unseen: list[str]) -> dict[str, list[Any]]:
        lines = list(map(prepared, unseen))
        if has_tags:
            found, _ = model.predict(lines, k=-1, threshold=0.5)
            return {WHOLE: [list(map(class_of, names)) for names in found]}
        found, _ = model.predict(lines)
        return {WHOLE: [class_of(name) for (name,) in found]}

    return predict


def _autotune(start: dict[str, Any], fixed: dict[str, Any]) -> Any:
    """`train_supervised` fixes every setting that it is given, so it cannot be told where to start."""
    supervised = {"model": "supervised", "loss": "softmax", "minCount": 1, "minn": 0, "maxn": 0}
    arguments = FastText._build_args(FastText.unsupervised_default | supervised | start | fixed, set(fixed))
    model = FastText._FastText(args=arguments)
    FastText.fasttext.train(model.f, arguments)
    return model


def prepared(text: str) -> str:
    """Lower the case, space out the punctuation and join the lines, as fastText's tutorial does."""
    # A word with the labels' prefix would be read as a label.
    return " ".join(_PUNCTUATION.sub(r" \1 ", text.lower().replace(_LABEL, " ")).split())
