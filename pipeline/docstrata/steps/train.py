"""Train the network, calibrate it on validation data, and write a model folder and the learning curve."""

import logging
from collections.abc import Callable
from dataclasses import asdict

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import torch

from docstrata.config.sections import (
    ModelSettings,
    ParseSettings,
    TokenizeSettings,
    TrainSettings,
    VocabSettings,
)
from docstrata.discourse.weights import CREDIT
from docstrata.errors import UserError
from docstrata.evaluation.calibration import fit_temperature
from docstrata.model_folder import Description, TrainedModel, write_model
from docstrata.models.network import Network, standardise
from docstrata.runtime import choose_device, flushing_denormals
from docstrata.schemas import TRAIN, VALIDATION
from docstrata.steps.encoded import read_encoded
from docstrata.steps.parts import Parts
from docstrata.storage import read_json, write_json
from docstrata.text.vocabulary import Vocabulary
from docstrata.training.loop import Epoch, fit
from docstrata.workspace import Workspace

# From this much text on, `auto` trusts fastText's vectors enough to freeze them.
TOKENS_TO_FREEZE = 3_000_000

log = logging.getLogger(__name__)


@flushing_denormals()
def run(work: Workspace, on_epoch: Callable[[Epoch], None] | None = None) -> None:
    model, settings = work.settings("train", ModelSettings), work.settings("train", TrainSettings)
    vocabulary = Vocabulary.load(work.table("vocabulary"), work.settings("train", VocabSettings))
    parts = Parts(work)
    # Test documents are never read here.
    rows, labels, classes = (
        parts.rows(TRAIN, VALIDATION),
        parts.class_indices(TRAIN, VALIDATION),
        parts.classes(),
    )
    corpus = read_encoded(work, rows, vocabulary, model)
    is_train, readable = parts.rows(TRAIN)[rows], corpus.known_word_counts() > 0
    train, validation = np.flatnonzero(is_train & readable), np.flatnonzero(~is_train)
    if not len(train):
        raise UserError("no training document holds a word of the vocabulary; lower vocab.min_count")
    if unreadable := int(np.sum(is_train & ~readable)):
        log.warning("training documents skipped for holding only unknown words: %d", unreadable)

    table = pq.read_table(work.table("vectors"))
    vectors = torch.tensor(pc.list_flatten(table["vector"]).to_numpy()).view(len(vocabulary), -1)
    model = _settle_vectors(model, table.schema.metadata[b"source"].decode(), vocabulary.n_tokens)
    device = choose_device()
    with torch.random.fork_rng(devices=[device] * (device.type == "cuda")):
        torch.manual_seed(settings.seed)
        network = Network(model, standardise(vectors) if model.standardise_vectors else vectors, len(classes))
        result = fit(network.to(device), corpus, labels, train, validation, settings, on_epoch)

    source, parse = read_json(work.data / "source.json"), work.settings("train", ParseSettings)
    description = Description(
        labels=classes,
        temperature=fit_temperature(result.validation_logits, labels[validation]),
        text_columns=source["text_columns"],
        label_column=source["label_column"],
        tokenize=work.settings("train", TokenizeSettings),
        trees=parse.trees,
        vocab=vocabulary.settings,
        model=model,
        parser_credit=CREDIT if parse.trees != "none" and parse.weights is None else None,
    )
    parser = None if parse.trees == "none" else work.parser_weights(parse).read_bytes()
    write_model(TrainedModel(description, network, vocabulary, parser), work.model)
    history = {
        "epochs": list(map(asdict, result.epochs)),
        "best": asdict(result.best),
        "unreadable": unreadable,
    }
    write_json(work.data / "history.json", history)


def _settle_vectors(model: ModelSettings, source: str, n_tokens: int) -> ModelSettings:
    """Resolve `pretrained` and `auto`. Vectors that were not learned from text are only a start."""
    pretrained = source in ("fasttext", "file")
    meanings = {
        "pretrained": pretrained,
        "auto": pretrained and (source == "file" or n_tokens >= TOKENS_TO_FREEZE),
    }
    chosen = model.model_dump(include={"standardise_vectors", "freeze_vectors"})
    return model.model_copy(update={key: meanings.get(value, value) for key, value in chosen.items()})
