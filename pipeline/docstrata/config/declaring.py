"""A setting is declared once, by its type, which is its range, and a call of `setting`.

All that depends on who owns a key follows from the declarations, as do params.yaml and docs/settings.md.
"""

import re
from enum import StrEnum, auto
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

_SECONDS_IN = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}


class Owner(StrEnum):
    """An owner is the part of a run that a setting is for."""

    FILE = auto()  # the reader of a user's own table or folder
    CORPUS = auto()  # the documents, their parts and their tokens
    MODEL = auto()  # every model, whatever its members
    STACK = auto()
    NGRAMS = auto()
    ENCODER = auto()
    PARSER = auto()
    VOCABULARY = auto()
    VECTORS = auto()
    NETWORK = auto()
    TRAINING = auto()  # of the network
    LINEAR = auto()  # a linear baseline in the network's place
    BASELINE = auto()  # the NB-SVM that every model is compared with
    REPORT = auto()


def setting(
    default: Any,
    owner: Owner,
    meaning: str,
    *,
    also_read_by: tuple[str, ...] = (),
    everyday: bool = False,
    linear_refuses: bool = False,
) -> Any:
    """Declare a field of a section.

    `also_read_by` names the steps that read the key, besides those that read its whole section. An
    `everyday` key is listed first. With `linear_refuses`, a linear baseline stops at any value but the
    default, which would cost a stage's work or promise another model. Of other keys it only warns.
    """
    declared: dict[str, Any] = {
        "owner": owner,
        "also_read_by": list(also_read_by),
        "everyday": everyday,
        "linear_refuses": linear_refuses,
    }
    return Field(default, description=meaning, json_schema_extra=declared)


def _number_as_text(value: Any) -> Any:
    if type(value) is int:  # YAML reads a column named 2024 as a number
        return str(value)
    return value


def _switch_as_name(value: Any) -> Any:
    if value is True:
        return "auto"
    if value is False:
        return "none"
    return value


def _as_list(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(value)
    return [value]


def _as_seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    found = re.fullmatch(r"(\d+\.?\d*) ?(s|m|min|h|)", value.strip())
    if found is None:
        return value
    return float(found[1]) * _SECONDS_IN[found[2]]


Auto = Literal["auto"]  # the step resolves it, knowing the size of the corpus
All = Literal["all"]
Name = Annotated[str, BeforeValidator(_number_as_text)]
Names = Annotated[list[Name], BeforeValidator(_as_list)]
EncoderName = Annotated[str, Field(min_length=1), BeforeValidator(_switch_as_name)]
Count = Annotated[int, Field(ge=1)]
CountOrZero = Annotated[int, Field(ge=0)]
Width = Annotated[int, Field(ge=1, le=4096)]
Widths = Annotated[list[Annotated[int, Field(ge=1, le=16)]], Field(min_length=1), BeforeValidator(_as_list)]
Share = Annotated[float, Field(ge=0, lt=1)]
Positive = Annotated[float, Field(gt=0)]
PositiveOrZero = Annotated[float, Field(ge=0)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
Duration = Annotated[Positive | Auto, BeforeValidator(_as_seconds)]
