"""The default English encoder, with and without each economy."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from docstrata.encoder import batched
from docstrata.encoder.export import LastStates, int8_graph, quantized, traced
from docstrata.encoder.reading import CARD, GRAPH, Encoder
from docstrata.encoder.sources import ENGLISH, export_folder, prepare
from docstrata.models.pretrained import load_pretrained
from docstrata.system.storage import json_bytes

REFERENCE, DEFAULT, HALF, UNFUSED = "fp32", "int8", "bfloat16 in torch", "int8, attention not fused"

CPU_BATCH = 4  # windows; more would not fit its caches

Reader = Callable[[list[str]], np.ndarray]


def default_encoder(most_pieces: int | str = "all") -> Encoder:
    return Encoder.from_folder(export_folder(prepare(ENGLISH, None)), most_pieces)


def variants(most_pieces: int | str) -> dict[str, Reader]:
    default, model = default_encoder(most_pieces), load_pretrained(ENGLISH)[0]
    card, module = default.card, LastStates(model, 1).eval()

    def reader(file: str, content: bytes) -> Reader:
        return Encoder(default.files | {file: content}, most_pieces).text_vectors

    def lowest(layers: int) -> Reader:
        cut = load_pretrained(ENGLISH)[0]
        cut.encoder.layer = cut.encoder.layer[:layers]
        return reader(GRAPH, int8_graph(cut, card))

    return {
        REFERENCE: reader(GRAPH, exact := traced(module, card)),
        HALF: partial(batched.text_vectors, module, default, precision=torch.bfloat16),
        UNFUSED: reader(GRAPH, quantized(exact)),
        DEFAULT: default.text_vectors,
        "int8, windows of 128": reader(CARD, json_bytes(card.model_dump() | {"window": card.window - 128})),
        "int8, 9 of 12 layers": lowest(9),
        "int8, 6 of 12 layers": lowest(6),
    }
