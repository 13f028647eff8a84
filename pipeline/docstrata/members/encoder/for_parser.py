"""Join a parser's weights to the lower layers of the transformer that they were trained on."""

import hashlib
import logging
import warnings
from pathlib import Path
from typing import Any

from docstrata.discourse.pretrained import Source
from docstrata.discourse.weights_file import WeightsFile
from docstrata.system.errors import UserError
from docstrata.system.storage import scratch_folder, write_bytes

EXPORT_VERSION = 1  # raise it when `_export` writes something else

log = logging.getLogger(__name__)


def with_encoder(weights: Path) -> Path:
    """A file that `Parser.load` opens with no network: `weights` itself, unless it lacks its encoder."""
    if not weights.is_file():
        raise UserError(f"there is no file of parser weights at {weights}; check the path")
    stored = WeightsFile.from_bytes(data := weights.read_bytes(), str(weights))
    if stored.source is None or stored.encoder_files:
        return weights
    if not (whole := _cached(data, ".safetensors")).is_file():
        write_bytes(whole, stored._replace(encoder_files=encoder_files(stored.source)).to_bytes())
    return whole


def encoder_files(source: Source) -> tuple[bytes, bytes]:
    """The int8 graph and the tokenizer. The transformer is downloaded and converted once."""
    graph, tokenizer = (_cached(repr(source).encode(), suffix) for suffix in (".onnx", ".json"))
    if not (graph.is_file() and tokenizer.is_file()):
        for path, content in zip((graph, tokenizer), _export(source), strict=True):
            write_bytes(path, content)
    return graph.read_bytes(), tokenizer.read_bytes()


def _cached(content: bytes, suffix: str) -> Path:
    from huggingface_hub import constants

    key = f"{hashlib.sha256(content).hexdigest()[:32]}-{EXPORT_VERSION}"
    return Path(constants.HF_ASSETS_CACHE) / "docstrata" / "parser" / f"{key}{suffix}"


def _export(source: Source) -> tuple[bytes, bytes]:
    """Apart from the classifier's export, because shipped weights were trained on this graph's rounding."""
    import torch
    from onnxruntime.quantization import quantize_dynamic

    from docstrata.members.encoder.pretrained import load_pretrained

    class LowerLayers(torch.nn.Module):
        def __init__(self, model: Any) -> None:
            super().__init__()
            self.model, model.encoder.layer = model, model.encoder.layer[: source.layers]

        def forward(self, pieces: torch.Tensor) -> torch.Tensor:
            return self.model(input_ids=pieces).last_hidden_state

    is_folder = Path(source.name).is_dir()
    model, pieces = load_pretrained(source.name if is_folder else f"{source.name}@{source.revision}")
    log.info("converting %d layers of %s to int8, once", source.layers, source.name)
    module, example = LowerLayers(model).eval(), torch.tensor([[*pieces.opening, 5, 6, 7, *pieces.closing]])
    # The quantiser's advice goes to the root logger, and would configure it if it had no handler.
    logging.root.addHandler(silence := logging.NullHandler())
    try:
        with scratch_folder(None) as scratch, warnings.catch_warnings(action="ignore"), torch.no_grad():
            axes = {"pieces": {1: "length"}}
            torch.onnx.export(
                module, (example,), scratch / "fp32", input_names=["pieces"], dynamic_axes=axes, dynamo=False
            )
            # Seven-bit weights cannot overflow on a CPU without VNNI, so a model folder can move to one.
            quantize_dynamic(scratch / "fp32", scratch / "int8", per_channel=True, reduce_range=True)
            return (scratch / "int8").read_bytes(), pieces.description.encode()
    finally:
        logging.root.removeHandler(silence)
