"""Every baseline that is not a network ends as this: features, times weights, plus biases."""

import json
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import safetensors.numpy

from docstrata.members.baselines.features import (
    Clusters,
    Features,
    GivenVectors,
    NoFeatures,
    PooledVectors,
    TextFeatures,
    WordNgrams,
)
from docstrata.members.ngrams.linear import Coefficients
from docstrata.text.vocabulary import Vocabulary

# By their names in a stored model.
KINDS: dict[str, type] = {
    "none": NoFeatures,
    "ngrams": WordNgrams,
    "text": TextFeatures,
    "clusters": Clusters,
    "pooled": PooledVectors,
    "given": GivenVectors,
}
# How far a class with no training document scores below the mean of the others.
ABSENT_CLASS_GAP = 5.0


@dataclass(eq=False)
class LinearModel:
    """A fitted baseline holds its features and their coefficients."""

    features: Features
    coefficients: Coefficients

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Read the safetensors file that `to_bytes` wrote."""
        arrays = safetensors.numpy.load(data)
        options = json.loads(arrays.pop("options").tobytes())
        coefficients = Coefficients(arrays.pop("weights"), arrays.pop("biases"))
        kind = KINDS[options.pop("kind")]
        return cls(kind(**options, **arrays), coefficients)

    def to_bytes(self) -> bytes:
        """Write one safetensors file. The features' fields that are not arrays go in it as JSON."""
        fields = vars(self.features)
        arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
        options = {name: value for name, value in fields.items() if name not in arrays}
        options["kind"] = next(name for name, kind in KINDS.items() if type(self.features) is kind)
        arrays["options"] = np.frombuffer(json.dumps(options).encode(), np.uint8)
        arrays["weights"] = self.coefficients.weights
        arrays["biases"] = self.coefficients.biases
        return safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})

    def scores(self, tokens: pa.Table, vocabulary: Vocabulary) -> np.ndarray:
        """Score each document, [documents, outputs]."""
        return self.coefficients.scores(self.features.rows(tokens, vocabulary))
