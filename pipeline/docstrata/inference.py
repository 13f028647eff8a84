"""A whole model's prediction: its networks' mean, and the n-gram model where one is fused with them."""

import numpy as np
import pyarrow as pa

from docstrata.evaluation.calibration import probabilities
from docstrata.model_folder import TrainedModel
from docstrata.models.extras import PARAGRAPHS, TRANSFORMED
from docstrata.ragged.reference import ReferencePath
from docstrata.training.encoding import EncodedDocuments, Runs
from docstrata.training.extras import spelt_words, word_pieces
from docstrata.training.scoring import predict_logits


def with_extras(model: TrainedModel, tokens: pa.Table, corpus: EncodedDocuments) -> EncodedDocuments:
    """Add to the corpus whatever else the model reads, and it does not yet hold."""
    extras, transformer = corpus.extras, model.network.transformer
    if model.subwords is not None:
        extras |= spelt_words(tokens, corpus, model.vocabulary, model.subwords)
    if model.paragraphs is not None and PARAGRAPHS not in extras:
        extras[PARAGRAPHS] = Runs(model.paragraphs.infer(tokens), np.ones(len(corpus), dtype=np.int64))
    if transformer is not None and TRANSFORMED not in extras:
        extras |= word_pieces(tokens, corpus, transformer.pieces)
    return corpus


def network_logits(model: TrainedModel, path: ReferencePath, corpus: EncodedDocuments) -> np.ndarray:
    """[documents, labels]"""
    documents = np.arange(len(corpus))
    return np.mean([predict_logits(network, path, corpus, documents) for network in model.networks], 0)


def fused_probabilities(model: TrainedModel, logits: np.ndarray, tokens: pa.Table) -> np.ndarray:
    """[documents, labels], calibrated, from the networks' logits for the same documents."""
    if model.ngrams is not None and model.description.fusion is not None:
        logits = model.description.fusion.logits(logits, model.ngrams.scores([tokens]))
    return probabilities(logits, model.description.temperature)
