"""A whole model's prediction: a linear baseline's, or its networks' mean and any fused n-gram model."""

import numpy as np
import pyarrow as pa

from docstrata.evaluation.calibration import probabilities
from docstrata.model_folder import AnyModel, TrainedLinear, TrainedModel
from docstrata.models.extras import PARAGRAPHS, TRANSFORMED
from docstrata.ragged.reference import ReferencePath
from docstrata.schemas import DOCUMENT_VECTORS
from docstrata.training.encoding import EncodedDocuments, Runs
from docstrata.training.extras import spelt_words, word_pieces
from docstrata.training.scoring import predict_logits


def predict_probabilities(
    model: AnyModel, path: ReferencePath, tokens: pa.Table, corpus: EncodedDocuments
) -> np.ndarray:
    """[documents, labels], calibrated."""
    if isinstance(model, TrainedModel):
        return fused_probabilities(model, network_logits(model, path, corpus), tokens)
    if model.paragraphs is not None:
        tokens = pa.table([list(model.paragraphs.infer(tokens))], schema=DOCUMENT_VECTORS)
    return probabilities(model.linear.scores(tokens, model.vocabulary), model.description.temperature)


def with_extras(model: AnyModel, tokens: pa.Table, corpus: EncodedDocuments) -> EncodedDocuments:
    """Add to the corpus whatever else the model reads, and it does not yet hold."""
    if isinstance(model, TrainedLinear):
        return corpus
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
