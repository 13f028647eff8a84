"""Read and check the study's params.yaml."""

from pathlib import Path
from typing import Annotated, ClassVar, Self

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
from docstrata.discourse.pretrained import Source

PARAMS = Path(__file__).with_name("params.yaml")

Chance = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    """These train the gold-only parser. params.yaml gives the reason for each."""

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

    section: ClassVar[str] = "train"

    @classmethod
    def read(cls, path: Path = PARAMS) -> Self:
        """Read this class's section, which gives only what differs from `train`."""
        params = YAML(typ="safe").load(path)
        return cls.model_validate(params["train"] | params[cls.section])


class StrongSettings(Settings):
    """These train the strong parser over its frozen encoder."""

    section: ClassVar[str] = "strong"

    encoder: Source
    state_dropout: float = Field(ge=0, lt=1)


class StudentSettings(Settings):
    """These train the fast parser on the strong one's annotation."""

    section: ClassVar[str] = "distil"

    review_tokens: NonNegativeInt
    news_tokens: NonNegativeInt
    new_word_documents: PositiveInt
    imitation_weight: NonNegativeFloat
