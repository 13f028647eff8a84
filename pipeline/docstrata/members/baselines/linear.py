"""Every baseline that is not a network ends as this: features, times weights, plus biases."""

import json
from dataclasses import dataclass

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
    features: Features
    weights: np.ndarray  # [features, labels]
    biases: np.ndarray  # [labels]

    @classmethod
    def of_classes(
        cls, features: Features, weights: np.ndarray, biases: np.ndarray, classes: np.ndarray, n_labels: int
    ) -> "LinearModel":
        """From a column for each of `classes`, or for the second alone if there are two."""
        if len(classes) == 2 and len(biases) == 1:
            weights, biases = np.hstack([-weights, weights]), np.r_[-biases, biases]
        all_weights = np.repeat(weights.mean(1, keepdims=True, dtype=np.float32), n_labels, 1)
        all_biases = np.full(n_labels, float(biases.mean()) - ABSENT_CLASS_GAP)
        all_weights[:, classes], all_biases[classes] = weights, biases
        return cls(features, all_weights, all_biases)

    def scores(self, tokens: pa.Table, vocabulary: Vocabulary) -> np.ndarray:
        """[documents, labels]"""
        return self.features.rows(tokens, vocabulary) @ self.weights + self.biases

    def to_bytes(self) -> bytes:
        """One safetensors file. The features' fields that are not arrays go in it as the bytes of JSON."""
        fields = vars(self.features)
        arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
        options = {name: value for name, value in fields.items() if name not in arrays}
        options["kind"] = next(name for name, kind in KINDS.items() if type(self.features) is kind)
        arrays["options"] = np.frombuffer(json.dumps(options).encode(), np.uint8)
        arrays |= {"weights": self.weights, "biases": self.biases}
        return safetensors.numpy.save({name: np.ascontiguousarray(each) for name, each in arrays.items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> "LinearModel":
        arrays = safetensors.numpy.load(data)
        options = json.loads(arrays.pop("options").tobytes())
        weights, biases = arrays.pop("weights"), arrays.pop("biases")
        return cls(KINDS[options.pop("kind")](**options, **arrays), weights, biases)
