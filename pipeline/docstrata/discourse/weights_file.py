"""A parser's file is safetensors with a JSON header. It may also hold the parser's encoder."""

import json
from typing import Any, NamedTuple, Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from docstrata.discourse.pretrained import Source
from docstrata.system.errors import UserError

# The one key of the metadata. Its number changes when older files can no longer be read.
FORMAT = "docstrata-parser-1"
_ENCODER_FILES = ("encoder.onnx", "encoder_tokenizer.json")


class WeightsFile(NamedTuple):
    """It holds what a parser's file does, and needs no torch."""

    header: dict[str, Any]
    weights: dict[str, np.ndarray]
    source: Source | None = None
    encoder_files: tuple[bytes, ...] = ()  # the graph and the tokenizer, which are too large to ship

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> Self:
        """Read a file's content. `name` stands for it in an error."""
        try:
            weights = load(data)
            # safetensors reads metadata only from a file. It is in the JSON after the first 8 bytes.
            json_length = int.from_bytes(data[:8], "little")
            metadata = json.loads(data[8 : 8 + json_length])["__metadata__"]
            header = json.loads(metadata[FORMAT])
            source = Source(**header.pop("encoder")) if "encoder" in header else None
        except (SafetensorError, KeyError, TypeError, ValueError):
            raise damaged(name) from None
        files = tuple(weights.pop(key).tobytes() for key in _ENCODER_FILES if key in weights)
        return cls(header, weights, source, files)

    def to_bytes(self) -> bytes:
        """Return the file's content. The encoder's files are stored as arrays of bytes."""
        header = dict(self.header)
        if self.source:
            header["encoder"] = vars(self.source)
        arrays = dict(self.weights)
        for key, content in zip(_ENCODER_FILES, self.encoder_files, strict=False):
            arrays[key] = np.frombuffer(content, np.uint8)
        return save(arrays, metadata={FORMAT: json.dumps(header)})


def damaged(name: str) -> UserError:
    """Return the error for a file that does not hold a usable parser."""
    return UserError(
        f"{name} is damaged, or holds no weights for this version of the parser; "
        "use the shipped weights, or a file that studies/parser wrote"
    )
