"""The default English encoder, with and without each economy."""

import copy
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from docstrata.members.encoder.batched import summed_states
from docstrata.members.encoder.export import LastStates, int8_graph, quantized, traced
from docstrata.members.encoder.pretrained import load_pretrained
from docstrata.members.encoder.reading import CARD, GRAPH, Encoder
from docstrata.members.encoder.sources import ENGLISH, cached_export
from docstrata.system.storage import json_bytes

REFERENCE, DEFAULT, HALF, UNFUSED = "fp32", "int8", "bfloat16 in torch", "int8, attention not fused"

WINDOWS_AT_ONCE = {"cpu": 4, "cuda": 128}  # more would not fit a CPU's caches

Reader = Callable[[list[str]], np.ndarray]


def default_encoder(most_pieces: int | str = "all") -> Encoder:
    return Encoder.from_folder(cached_export(ENGLISH), most_pieces)


def variants(most_pieces: int | str) -> dict[str, Reader]:
    default = default_encoder(most_pieces)
    model, pieces = load_pretrained(ENGLISH)
    card, module = default.card, LastStates(model, 1).eval()

    def reader(file: str, content: bytes) -> Reader:
        return Encoder(default.files | {file: content}, most_pieces).text_vectors

    def lowest(layers: int) -> Reader:
        cut = load_pretrained(ENGLISH)[0]
        cut.encoder.layer = cut.encoder.layer[:layers]
        return reader(GRAPH, int8_graph(LastStates(cut, 1), pieces, ENGLISH))

    readers: dict[str, Reader] = {
        REFERENCE: reader(GRAPH, exact := traced(module, pieces)),
        HALF: partial(in_half_precision, module, default),
        UNFUSED: reader(GRAPH, quantized(exact)),
        DEFAULT: default.text_vectors,
        "int8, windows of 128": reader(CARD, json_bytes(card.model_dump() | {"window": card.window - 128})),
        "int8, 9 of 12 layers": lowest(9),
        "int8, 6 of 12 layers": lowest(6),
    }
    if torch.cuda.is_available():
        readers["float16 on a GPU"] = partial(in_half_precision, copy.deepcopy(module).cuda(), default)
    return readers


@torch.inference_mode()
def in_half_precision(model: LastStates, encoder: Encoder, texts: list[str]) -> np.ndarray:
    """As `Encoder.text_vectors`, which gives the windows."""
    device = model.model.device.type
    size, precision = WINDOWS_AT_ONCE[device], torch.float16 if device == "cuda" else torch.bfloat16
    windows = [(row, window.pieces) for row, text in enumerate(texts) for window in encoder.windows(text)]
    windows.sort(key=lambda each: len(each[1]))  # so that little is padding
    totals = torch.zeros(len(texts), encoder.card.width)
    for start in range(0, len(windows), size):
        rows, pieces = zip(*windows[start : start + size], strict=True)
        totals.index_add_(0, torch.tensor(rows), summed_states(model, pieces, precision).cpu())
    return torch.nn.functional.normalize(totals).numpy()
