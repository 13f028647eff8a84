"""A whole model's prediction: a linear baseline's, or its networks' mean and any fused n-gram model."""

import numpy as np
import pyarrow as pa

from docstrata.evaluation.calibration import probabilities
from docstrata.inputs.encoding import EncodedDocuments, Runs
from docstrata.inputs.extras import unknown_word_vectors, word_pieces
from docstrata.inputs.scoring import predict_logits
from docstrata.models.extras import PARAGRAPHS, TRANSFORMED
from docstrata.ragged.reference import ReferenceBackend
from docstrata.stack.folder import AnyModel, TrainedLinear, TrainedModel
from docstrata.system.schemas import DOCUMENT_VECTORS


def predict_probabilities(
    model: AnyModel, backend: ReferenceBackend, tokens: pa.Table, corpus: EncodedDocuments
) -> np.ndarray:
    """[documents, labels], calibrated."""
    if isinstance(model, TrainedModel):
        return fused_probabilities(model, network_logits(model, backend, corpus), tokens)
    if model.paragraphs is not None:
        tokens = pa.table([list(model.paragraphs.infer(tokens))], schema=DOCUMENT_VECTORS)
    return probabilities(model.linear.scores(tokens, model.vocabulary), model.description.temperature)


def with_extras(model: AnyModel, tokens: pa.Table, corpus: EncodedDocuments) -> EncodedDocuments:
    """Add to the corpus whatever else the model reads, and it does not yet hold."""
    if isinstance(model, TrainedLinear):
        return corpus
    extras, transformer = corpus.extras, model.network.transformer
    if model.subwords is not None:
        extras |= unknown_word_vectors(tokens, corpus, model.vocabulary, model.subwords)
    if model.paragraphs is not None and PARAGRAPHS not in extras:
        extras[PARAGRAPHS] = Runs(model.paragraphs.infer(tokens), np.ones(len(corpus), dtype=np.int64))
    if transformer is not None and TRANSFORMED not in extras:
        extras |= word_pieces(tokens, corpus, transformer.pieces)
    return corpus


def network_logits(model: TrainedModel, backend: ReferenceBackend, corpus: EncodedDocuments) -> np.ndarray:
    """[documents, labels]"""
    documents = np.arange(len(corpus))
    return np.mean([predict_logits(network, backend, corpus, documents) for network in model.networks], 0)


def fused_probabilities(model: TrainedModel, logits: np.ndarray, tokens: pa.Table) -> np.ndarray:
    """[documents, labels], calibrated, from the networks' logits for the same documents."""
    if model.ngrams is not None and model.description.fusion is not None:
        logits = model.description.fusion.logits(logits, model.ngrams.scores([tokens]))
    return probabilities(logits, model.description.temperature)
