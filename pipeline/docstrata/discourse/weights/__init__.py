"""Two parsers ship with the package. MODEL_CARD.md gives their sources and licence."""

from docstrata.system.runtime import SHIPPED_WEIGHTS

__all__ = ["CREDITS", "SHIPPED_WEIGHTS", "STRONG_WEIGHTS"]

STRONG_WEIGHTS = SHIPPED_WEIGHTS.with_stem("strong")

_GUM = (
    "trained on GUM 11.1 (Amir Zeldes and the Georgetown annotators, https://gucorpling.org/gum/), "
    "under CC BY-SA 4.0. Keep this credit and licence with it."
)
# One travels in every model folder that holds a copy.
CREDITS = {
    SHIPPED_WEIGHTS: f"parser.safetensors is docstrata's RST parser, {_GUM}",
    STRONG_WEIGHTS: (
        f"parser.safetensors is docstrata's strong RST parser, {_GUM} It holds the lower layers of "
        "roberta-base (Liu et al., 2019; copyright Facebook, Inc. and its affiliates), under the MIT licence."
    ),
}
