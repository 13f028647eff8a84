"""The parser that ships with the package. MODEL_CARD.md gives its sources and licence."""

from pathlib import Path

SHIPPED_WEIGHTS = Path(__file__).with_name("parser.safetensors")
