"""Turn a Hugging Face model into the files of an `Encoder`: an int8 ONNX graph, a tokenizer and a card."""

import io
import logging
import warnings
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch

from docstrata.members.encoder.export_check import LEAST_AGREEMENT, agreement
from docstrata.members.encoder.fused_attention import fused_attention
from docstrata.members.encoder.pieces import Pieces
from docstrata.members.encoder.pretrained import load_pretrained
from docstrata.members.encoder.reading import CARD, GRAPH, TOKENIZER, Card
from docstrata.system.errors import UserError
from docstrata.system.storage import json_bytes, scratch_folder

# In pieces, with the opening and the closing. Attention's cost grows with the square of this.
WINDOW = 256


class LastStates(torch.nn.Module):
    """It returns only a transformer's last states. With 2 layers, the middle one's stand before them."""

    def __init__(self, model: Any, layers: int) -> None:
        super().__init__()
        self.model = model
        self.layers = layers

    def forward(self, pieces: torch.Tensor, **inputs: torch.Tensor) -> torch.Tensor:
        """Map [windows, pieces] to [windows, pieces, layers * width]."""
        if self.layers == 1:
            return self.model(input_ids=pieces, **inputs).last_hidden_state
        states = self.model(input_ids=pieces, output_hidden_states=True, **inputs).hidden_states
        middle = (len(states) - 1) // 2
        return torch.cat([states[middle], states[-1]], -1)


def export(
    folder: Path, name: str, revision: str | None, licence: str | None, layers: int
) -> dict[str, bytes]:
    """Return an `Encoder`'s files, by name, for the model in `folder`."""
    model, pieces = load_pretrained(folder, name)
    card = Card(
        name=name,
        revision=revision,
        licence=licence,
        width=layers * model.config.hidden_size,
        window=text_window(model, pieces),
        opening=pieces.opening,
        closing=pieces.closing,
        layers=layers,
    )
    return {
        CARD: json_bytes(card.model_dump()),
        TOKENIZER: pieces.description.encode(),
        GRAPH: int8_graph(LastStates(model, layers), pieces, name),
    }


def text_window(model: Any, pieces: Pieces) -> int:
    """Return the most pieces of text that one window can hold, between its opening and its closing."""
    # RoBERTa's family keeps two of its positions for padding.
    positions = getattr(model.config, "max_position_embeddings", WINDOW + 2) - 2
    return min(WINDOW, positions) - len(pieces.opening) - len(pieces.closing)


def int8_graph(module: LastStates, pieces: Pieces, name: str, fuse_attention: bool = True) -> bytes:
    """Export the module with int8 weights, and refuse a graph that does not give the module's vectors."""
    module.cpu().eval()
    try:
        with fused_attention(module.model) if fuse_attention else nullcontext():
            graph = quantized(traced(module, pieces))
        cosine = agreement(graph, module, pieces, text_window(module.model, pieces))
        if not cosine >= LEAST_AGREEMENT:  # NaN fails too
            raise ValueError(f"its vectors change too much in int8, to a cosine of {cosine:.2f}")
    except UserError:
        raise
    except Exception as error:  # tracing raises whatever the architecture does
        reason = str(error).strip().partition("\n")[0][:200]
        raise UserError(f"cannot export {name} to ONNX ({reason}); choose another encoder") from error
    return graph


def traced(module: torch.nn.Module, pieces: Pieces) -> bytes:
    """Return an fp32 graph that reads one window of any length."""
    graph = io.BytesIO()
    example = torch.tensor([[*pieces.opening, 5, 6, 7, *pieces.closing]])
    axes = {"pieces": {1: "length"}}
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        # The newer exporter takes several times as long, and needs a further package.
        torch.onnx.export(module, (example,), graph, input_names=["pieces"], dynamic_axes=axes, dynamo=False)
    return graph.getvalue()


def quantized(graph: bytes) -> bytes:
    """Round an fp32 graph's weights to int8. The strong parser's weights were trained on this rounding."""
    from onnx import TensorProto
    from onnxruntime.quantization import quantize_dynamic

    # The quantiser's advice goes to the root logger, and would configure it if it had no handler.
    silence = logging.NullHandler()
    logging.root.addHandler(silence)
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
