"""What model.json holds: all that prediction needs besides arrays."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field

from docstrata.config.sections import Conversion, ModelSettings, Section, TokenizeSettings, VocabSettings
from docstrata.config.stored import FIRST_CONVERSION
from docstrata.corpus.chance import FEWEST_RANDOM
from docstrata.corpus.classes import ENOUGH_TO_TRAIN
from docstrata.targets.mixture import Mixture

LENGTH_RANGE = (40, 8000)  # in characters; outside it, length hardly changes an encoder's work


def _known_keys_only(section: type[Section]) -> BeforeValidator:
    """A stored section may lack keys, or hold a later version's, so adding a key is no change of format."""

    def known(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {key: value[key] for key in value.keys() & section.model_fields}

    return BeforeValidator(known)


class Exit(BaseModel):
    """A place in the cascade where the members so far may answer without the rest."""

    members: list[str]  # in the stack's order
    mixture: Mixture
    margin: float = Field(alias="lead")  # that their answer must pass
    share: float  # of the held-out documents, which they answered
    length_weight: float = 0.0  # a long text needs less margin, since it costs the other members more

    def leaves(self, margins: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Tell which answers stand, given their margins and their texts' lengths in characters."""
        return margins + length_bonus(lengths, self.length_weight) > self.margin


class Ranker(BaseModel):
    """These members alone decide `flagged` for some classes, of which the others saw too few held out."""

    members: list[str]  # in the stack's order
    mixture: Mixture
    labels: list[str]


def length_bonus(lengths: np.ndarray, weight: float) -> np.ndarray:
    """Return what is added to the margins of texts of these lengths."""
    return weight * np.log(lengths.clip(*LENGTH_RANGE) / LENGTH_RANGE[0])


class Description(BaseModel):
    """It holds the labels, the settings and the weights of a model's members."""

    labels: list[str]
    label_type: Literal["str", "int", "float", "bool"] = "str"  # of the labels given through Python
    target: str = "label"
    target_state: dict[str, Any] = {}  # thresholds, or a number's scale and interval
    temperature: float  # of a stack of one
    text_columns: list[str]
    label_column: str | None
    ignore: list[str] = []  # regular expressions for the text that no member reads
    tokenize: Annotated[TokenizeSettings, _known_keys_only(TokenizeSettings)]
    trees: Literal["parsed", "chain", "flat", "random", "none"]
    conversion: Conversion = FIRST_CONVERSION
    vocab: Annotated[VocabSettings, _known_keys_only(VocabSettings)]
    model: Annotated[ModelSettings, _known_keys_only(ModelSettings)]
    parser_credit: str | None
    mixture: Mixture | None = Field(None, alias="fusion")  # of a stack of several, in its members' order
    cascade: list[Exit] = []
    ranker: Ranker | None = None
    edited: bool = False  # its table was edited after `review`, so only the reserved rows judge it
    fewest_characters: int = 0  # in a text that its promises cover
    random_rows: int | None = None  # the held-out ones that judge it, if `chosen_by` said which may
    calibrated_on: int | None = None  # the size of the sample, if `calibrate` has renewed its promises
    is_judged: bool = True  # false if it had too few labels to be calibrated or to promise anything
    provenance: dict[str, Any] | None = None  # the version, the data and the train.* settings that made it

    def basis(self) -> str | None:
        """Say what the model's figures rest on, or why it has none, if not simply on held-out rows."""
        if self.calibrated_on is not None:
            return (
                f"The model's scores, calibration and promises rest on a sample of {self.calibrated_on:,} "
                "rows. They hold for rows that are drawn as those were."
            )
        if self.random_rows is None:
            return None
        if not self.is_judged:
            return (
                "There is no promise, and no held-out score, since only rows chosen by chance can support "
                f"them. That takes {FEWEST_RANDOM} such rows with different texts, among {ENOUGH_TO_TRAIN} "
                f"labels or more, and this model had {self.random_rows:,}. Go on with `docstrata label`, "
                "which chooses some rows by chance, and train again. Or give other rows, labelled at random, "
                "to `docstrata calibrate`."
            )
        return (
            "Rows that a model chose support no score, calibration or promise. The model also learned from "
            f"the random sample of {self.random_rows:,} rows, so each of them was predicted by a fit that "
            "had not seen it."
        )
