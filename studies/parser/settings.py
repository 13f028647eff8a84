"""The study's params.yaml, validated."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)
from ruamel.yaml import YAML

from docstrata.discourse.network import Sizes

PARAMS = Path(__file__).with_name("params.yaml")

Chance = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    seed: NonNegativeInt
    genres: list[str] = Field(min_length=1)
    document_fraction: float = Field(gt=0, le=1)
    min_word_documents: PositiveInt
    sizes: Sizes
    epochs: PositiveInt
    batch_tokens: PositiveInt
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat
    averaged_epochs: PositiveFloat
    dropout: Chance
    word_dropout: Chance
    content_dropout: Chance
    edge_dropout: float = Field(ge=0, lt=1)
    syntax_weight: NonNegativeFloat
    boundary_weight: NonNegativeFloat
    tree_noise: NonNegativeFloat
    subtrees: NonNegativeInt
    retokenized: Chance
    lower_cased: Chance
    without_paragraphs: Chance

    @classmethod
    def read(cls, path: Path = PARAMS) -> Self:
        return cls.model_validate(YAML(typ="safe").load(path)["train"])
