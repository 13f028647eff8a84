"""The parser that ships with the package. MODEL_CARD.md gives its sources and licence."""

from docstrata.system.runtime import SHIPPED_WEIGHTS

__all__ = ["CREDIT", "SHIPPED_WEIGHTS"]

# Travels in every model folder that holds a copy.
CREDIT = (
    "parser.safetensors is docstrata's RST parser, trained on GUM 11.1 (Amir Zeldes and the Georgetown "
    "annotators, https://gucorpling.org/gum/), under CC BY-SA 4.0. Keep this credit and licence with it."
)
