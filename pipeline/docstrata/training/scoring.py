"""Run a network over documents without training it."""

import numpy as np
import torch

from docstrata.models.network import Network
from docstrata.ragged.reference import ReferencePath
from docstrata.training.encoding import EncodedDocuments

# A CPU is quickest on what fits its cache; a GPU on as much as it can be given.
TOKEN_BUDGETS = {"cpu": 20_000, "cuda": 200_000}


def predict_logits(
    network: Network, path: ReferencePath, corpus: EncodedDocuments, documents: np.ndarray
) -> np.ndarray:
    """[documents, labels]."""
    device = network.vectors.device
    network.eval()
    with torch.inference_mode():
        parts = corpus.within_budget(documents, TOKEN_BUDGETS[device.type])
        logits = [network(corpus.batch(part).to(device), path).logits for part in parts]
        return torch.cat([torch.empty(0, network.output.out_features, device=device), *logits]).cpu().numpy()
