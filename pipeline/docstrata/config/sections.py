"""Every setting, with its range. The defaults are HAN's; presets and data sets override them."""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


def _number_as_text(value: Any) -> Any:
    # YAML reads a column named 2024 as a number.
    return str(value) if type(value) is int else value


def _switch_as_name(value: Any) -> Any:
    return ("none", "auto")[value] if isinstance(value, bool) else value


def _as_list(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple) else [value]


def _as_seconds(value: Any) -> Any:
    found = isinstance(value, str) and re.fullmatch(r"(\d+\.?\d*) ?(s|m|min|h|)", value.strip())
    return float(found[1]) * {"m": 60, "min": 60, "h": 3600}.get(found[2], 1) if found else value


Name = Annotated[str, BeforeValidator(_number_as_text)]
Names = Annotated[list[Name], BeforeValidator(_as_list)]
EncoderName = Annotated[str, Field(min_length=1), BeforeValidator(_switch_as_name)]
Count = Annotated[int, Field(ge=1)]
Width = Annotated[int, Field(ge=1, le=4096)]
Widths = Annotated[list[Annotated[int, Field(ge=1, le=16)]], Field(min_length=1), BeforeValidator(_as_list)]
Share = Annotated[float, Field(ge=0, lt=1)]
Positive = Annotated[float, Field(gt=0)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
# Resolved by the stage, which knows the size of the corpus.
Auto = Literal["auto"]
Overrides = dict[str, Any]  # "section.key" -> value

TREE_COMPOSERS = ("tree", "tree-sequence", "guided", "root")
SHIPPED_TARGETS = ("auto", "label", "labels", "number")
SHIPPED_COMPOSERS = ("sequence", "gated", "mean", "self-attention", *TREE_COMPOSERS)

# Several times quicker than skip-gram with subwords. The wide window is what carries sentiment.
QUICK_VECTORS: Overrides = {"embed.algorithm": "cbow", "embed.subwords": False, "embed.window": 12}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class DataSettings(Section):
    name: str = "imdb-sample"
    sample: Annotated[int, Field(ge=20)] | Literal["all"] = "all"
    seed: Seed = 0
    target: str = "auto"
    unlabelled: bool = True
    extra_text: str | None = None
    path: str | None = None
    text: Names = Field(default_factory=list)
    label: Name | Annotated[list[Name], Field(min_length=1)] | None = None  # several: a 0/1 column for each
    id: Name | None = None
    split: Name | None = None
    group: Name | None = None
    sheet: Name | None = None
    encoding: str | None = None


class SplitSettings(Section):
    seed: Seed = 0
    validation: Annotated[float, Field(gt=0, lt=1)] = 0.1
    test: Share = 0.2
    fold: Annotated[int, Field(ge=0)] | None = None
    folds: Annotated[int, Field(ge=2)] = 10
    groups: bool = True
    stable: bool = False
    every_fold: bool = False


class TokenizeSettings(Section):
    language: str = "en"
    sentence_per_line: bool = False
    rules: Literal[1, 2] = 1  # a stored model without this key has the first; `resolve` gives the latest


class ParseSettings(Section):
    trees: Literal["parsed", "chain", "flat", "random", "none"] = "parsed"
    weights: str | None = None
    path: str | None = None
    unlabelled: bool = False


class VocabSettings(Section):
    rule: Literal["min-count", "unk-share"] = "min-count"
    min_count: Count | Auto = "auto"
    unk_share: Share | Auto = "auto"
    lowercase: bool = True
    number_token: bool = False
    punctuation: bool = True


class EmbedSettings(Section):
    source: Literal["fasttext", "file", "random", "labels"] | Auto = "auto"
    path: str | None = None
    width: Width = 200
    algorithm: Literal["skipgram", "cbow"] = "skipgram"
    epochs: Count | Auto = "auto"
    window: Count = 5
    subwords: bool = True
    threads: Count | Literal["all"] = "all"
    seed: Seed = 0


class BaselineSettings(Section):
    ngrams: Annotated[int, Field(ge=1, le=3)] = 2
    c: Positive | Auto = "auto"


class ModelSettings(Section):
    name: str = "strata"
    hidden: Width = 50
    units: Literal["sentences", "edus", "document", "characters"] = "sentences"
    max_unit_tokens: Count = 128
    front: Literal["none", "cnn", "tcn"] = "none"
    filters: Width = 64
    widths: Widths = Field(default_factory=lambda: [3, 4, 5])
    kmax: Annotated[int, Field(ge=0)] = 0
    cell: Literal["gru", "lstm", "none"] = "gru"
    pooling: Literal["attention", "mean", "max", "last"] = "attention"
    context: Literal["unit", "sentence"] = "unit"
    composer: str = "sequence"  # one of SHIPPED_COMPOSERS, or a project's own
    relations: bool = False
    tree_attention: Literal["sigmoid", "softmax"] = "sigmoid"
    standardise_vectors: bool | Literal["pretrained"] = False
    freeze_vectors: bool | Literal["pretrained", "auto"] = False
    vector_dropout: Share = 0.0
    front_dropout: Share = 0.0
    dropout: Share = 0.0
    word_dropout: Share = 0.0
    paragraph_vector: Annotated[int, Field(ge=0, le=4096)] = 0
    subword_vectors: bool = False
    transformer: str | None = None
    tune_transformer: bool = False
    members: Annotated[int, Field(ge=1, le=100)] = 1
    network: bool | Auto = True
    fusion: bool = False
    ngram_search: bool | Auto = "auto"
    encoder: EncoderName = "none"  # or auto, a Hugging Face name, or a folder
    encoder_pieces: Annotated[int, Field(ge=16)] | Literal["all"] | Auto = "auto"
    tune_encoder: bool | Auto = "auto"
    cascade: bool = True
    extra_members: Names = Field(default_factory=list)
    recipe: str | None = None  # a linear baseline, in the network's place
    c: Positive | Auto = "auto"

    @property
    def encoder_is_optional(self) -> bool:
        """The user shaped nothing of it, so the budget may leave it out, and the stack may drop it."""
        return self.encoder == self.encoder_pieces == "auto" and self.tune_encoder is not True

    @property
    def follows_tree(self) -> bool:
        return self.composer in TREE_COMPOSERS or (
            self.composer not in SHIPPED_COMPOSERS and self.units == "edus"
        )


class TrainSettings(Section):
    seed: Seed = 0
    time: Annotated[Positive | Auto, BeforeValidator(_as_seconds)] = "auto"
    optimizer: Literal["adam", "sgd"] = "adam"
    lr: Positive = 0.001
    pretrained_lr: Positive | None = None
    schedule: Literal["constant", "linear"] = "constant"
    warmup: Share = 0.0
    momentum: Share = 0.9
    clip: Annotated[float, Field(ge=0)] = 0.0
    batch_size: Count | Auto = "auto"
    epochs: Count | Auto = "auto"
    epoch_steps: Count | Literal["all"] = "all"
    patience: Count | Auto = "auto"
    average_epochs: Annotated[float, Field(ge=0)] = 0.0
    choose_by: Literal["accuracy", "loss"] = "accuracy"
    adversarial: Annotated[float, Field(ge=0)] = 0.0
    adversarial_cap: Share = 0.0
    skip_easy: bool = False
    self_training: Annotated[int, Field(ge=0)] = 0
    ordinal: bool = False
    class_weights: Literal["none", "balanced"] = "none"
    token_budget: Count = 40_000


class ReportSettings(Section):
    words: Names = Field(default_factory=list)
    mistakes: Annotated[int, Field(ge=0, le=200)] = 10


class Settings(Section):
    data: DataSettings
    split: SplitSettings
    tokenize: TokenizeSettings
    parse: ParseSettings
    vocab: VocabSettings
    embed: EmbedSettings
    baseline: BaselineSettings
    model: ModelSettings
    train: TrainSettings
    report: ReportSettings
