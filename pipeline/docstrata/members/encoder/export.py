"""From a Hugging Face model to the files of an `Encoder`: an int8 ONNX graph, a tokenizer and a card."""

import io
import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch

from docstrata.members.encoder.fused_attention import fused_attention
from docstrata.members.encoder.pretrained import load_pretrained
from docstrata.members.encoder.reading import CARD, GRAPH, TOKENIZER, Card, open_session
from docstrata.system.errors import UserError
from docstrata.system.storage import json_bytes, scratch_folder

# With its opening and closing. Attention's cost grows with the square of this.
WINDOW = 256
LEAST_LIKENESS = 0.9  # the cosine between the graph's mean state and PyTorch's


class LastStates(torch.nn.Module):
    """With 2 layers, the middle one's states stand before them."""

    def __init__(self, model: Any, layers: int) -> None:
        super().__init__()
        self.model, self.layers = model, layers

    def forward(self, pieces: torch.Tensor, **inputs: torch.Tensor) -> torch.Tensor:
        if self.layers == 1:
            return self.model(input_ids=pieces, **inputs).last_hidden_state
        states = self.model(input_ids=pieces, output_hidden_states=True, **inputs).hidden_states
        return torch.cat([states[(len(states) - 1) // 2], states[-1]], -1)


def export(
    folder: Path, name: str, revision: str | None, licence: str | None, layers: int
) -> dict[str, bytes]:
    model, pieces = load_pretrained(folder, name)
    # RoBERTa's family keeps two of its positions for padding.
    longest = min(WINDOW, getattr(model.config, "max_position_embeddings", WINDOW + 2) - 2)
    card = Card(
        name=name,
        revision=revision,
        licence=licence,
        width=layers * model.config.hidden_size,
        window=longest - len(pieces.opening) - len(pieces.closing),
        opening=pieces.opening,
        closing=pieces.closing,
        layers=layers,
    )
    files = {CARD: json_bytes(card.model_dump()), TOKENIZER: pieces.description.encode()}
    return files | {GRAPH: int8_graph(model, card)}


def int8_graph(model: Any, card: Card) -> bytes:
    module = LastStates(model, card.layers).cpu().eval()
    text = np.random.default_rng(0).integers(model.config.vocab_size, size=card.window).tolist()
    window = torch.tensor([card.opening + text + card.closing])
    try:
        with fused_attention(model):
            graph = quantized(traced(module, card))
        with torch.no_grad():
            expected = module(window)[0].mean(0)
        found = torch.tensor(open_session(graph).run(None, {"pieces": window.numpy()})[0][0].mean(0))
        if not torch.cosine_similarity(found, expected, 0) >= LEAST_LIKENESS:
            raise ValueError("its results change too much in int8")
    except Exception as error:  # tracing raises whatever the architecture does
        reason = str(error).strip().partition("\n")[0][:200]
        raise UserError(f"cannot export {card.name} to ONNX ({reason}); choose another encoder") from error
    return graph


def traced(module: torch.nn.Module, card: Card) -> bytes:
    """An fp32 graph that reads one window of any length."""
    graph, window = io.BytesIO(), torch.tensor([card.opening + [0] * 5 + card.closing])
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        axes = {"pieces": {1: "length"}}
        # The newer exporter takes several times as long, and needs a further package.
        torch.onnx.export(module, (window,), graph, input_names=["pieces"], dynamic_axes=axes, dynamo=False)
    return graph.getvalue()


def quantized(graph: bytes) -> bytes:
    from onnx import TensorProto
    from onnxruntime.quantization import quantize_dynamic

    # The quantiser's advice goes to the root logger, and would configure it if it had no handler.
    logging.root.addHandler(silence := logging.NullHandler())
    try:
        with scratch_folder(None) as scratch, warnings.catch_warnings(action="ignore"):
            (scratch / "fp32").write_bytes(graph)
            quantize_dynamic(
                scratch / "fp32",
                scratch / "int8",
                per_channel=True,
                reduce_range=True,  # seven-bit weights cannot overflow on a CPU without VNNI
                extra_options={"DefaultTensorType": TensorProto.FLOAT},  # of the fused attention's output
            )
            return (scratch / "int8").read_bytes()
    finally:
        logging.root.removeHandler(silence)
