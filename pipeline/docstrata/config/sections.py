"""Every setting is declared here. The defaults are HAN's, and presets and data sets override them.

After an edit, `python -m docstrata.config.manual` brings params.yaml and docs/settings.md up to date.
"""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from docstrata.config.declaring import (
    All,
    Auto,
    Count,
    CountOrZero,
    Duration,
    EncoderName,
    Name,
    Names,
    Owner,
    Positive,
    PositiveOrZero,
    Seed,
    Share,
    Width,
    Widths,
    setting,
)
from docstrata.config.stored import FIRST_TOKENIZER_RULES

Overrides = dict[str, Any]  # by "section.key"
Conversion = Literal["yoshida", "li"]

TREE_COMPOSERS = ("tree", "tree-sequence", "guided", "root", "depth-weighted")
SHIPPED_COMPOSERS = ("sequence", "gated", "mean", "self-attention", *TREE_COMPOSERS)
SHIPPED_TARGETS = ("auto", "label", "labels", "number")


class Section(BaseModel):
    """A section holds the settings under one heading of params.yaml."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)
    read_by: ClassVar[tuple[str, ...]]  # the steps that read all its keys


class DataSettings(Section):
    """These say where the documents come from."""

    read_by = ("download",)
    name: str = setting(
        "imdb-sample",
        Owner.CORPUS,
        "A [named data set](datasets.md), or `file`",
        also_read_by=("train",),
        everyday=True,
    )
    sample: Annotated[int, Field(ge=20)] | All = setting(
        "all",
        Owner.CORPUS,
        "How many documents keep their label. The rest become unlabelled, or if held out, are dropped.",
    )
    seed: Seed = setting(0, Owner.CORPUS, "The seed of `data.sample`, which is stratified")
    target: str = setting(
        "auto",
        Owner.CORPUS,
        "What is predicted: [`label`, `labels`, `number`](targets.md) or [your own](extending.md#a-target)",
        also_read_by=("train",),
        everyday=True,
    )
    unlabelled: bool = setting(
        True, Owner.CORPUS, "Use the source's unlabelled text for words, their vectors and self-training."
    )
    extra_text: str | None = setting(
        None,
        Owner.VOCABULARY,
        "More unlabelled text: a table, a folder, a `.txt` file of lines, or `imdb` for its 50,000 reviews",
    )
    # The report names the file.
    path: str | Annotated[list[str], Field(min_length=1)] | None = setting(
        None,
        Owner.FILE,
        "Your table, folder or copy of a data set, or a list of [several](inputs.md#several-files)",
        also_read_by=("evaluate",),
        everyday=True,
    )
    text: Names = setting([], Owner.FILE, "The text's [columns](inputs.md#columns)", everyday=True)
    label: Name | Annotated[list[Name], Field(min_length=1)] | None = setting(
        None, Owner.FILE, "The label's column, or a column for each label", everyday=True
    )
    categories: str | None = setting(
        None,
        Owner.CORPUS,
        "A file of the [categories](inputs.md#categories), with which few labels or none will do",
        also_read_by=("evaluate",),
        everyday=True,
    )
    features: Names = setting(
        [],
        Owner.FILE,
        "[Other columns](your-data.md#use-other-columns) that the model reads: numbers, categories or dates",
        everyday=True,
    )
    ignore: Names = setting(
        [],
        Owner.CORPUS,
        "Regular expressions for [text that no member reads](your-data.md#hide-a-shortcut)",
        also_read_by=("train",),
        everyday=True,
    )
    id: Name | None = setting(None, Owner.FILE, "The column of ids")
    split: Name | None = setting(None, Owner.FILE, "The column of your own split")
    group: Name | None = setting(
        None,
        Owner.FILE,
        "Unset, a repeating column that names an author, customer, patient or thread is the group. "
        "`none` declines.",
        everyday=True,
    )
    sheet: Name | None = setting(None, Owner.FILE, "The workbook's sheet")
    encoding: str | None = setting(None, Owner.FILE, "The file's encoding")

    @property
    def paths(self) -> list[str]:
        """These are the files or folders that `path` names."""
        if isinstance(self.path, list):
            return self.path
        return [] if self.path is None else [self.path]


class SplitSettings(Section):
    """These divide the documents into training, validation and test."""

    read_by = ("split",)
    seed: Seed = setting(0, Owner.CORPUS, "The split's seed")
    validation: Annotated[float, Field(gt=0, lt=1)] = setting(
        0.1, Owner.CORPUS, "The validation share, unless the source has its own", also_read_by=("budget",)
    )
    test: Share = setting(
        0.2,
        Owner.CORPUS,
        "The test share, unless the source has its own. 0 gives no scores.",
        also_read_by=("budget",),
        everyday=True,
    )
    fold: CountOrZero | None = setting(None, Owner.CORPUS, "Test on this fold, counting from 0.")
    folds: Annotated[int, Field(ge=2)] = setting(10, Owner.CORPUS, "The number of folds")
    groups: bool = setting(True, Owner.CORPUS, "Keep each group in one part.")
    stable: bool = setting(
        False,
        Owner.CORPUS,
        "[Keep each row's part](inputs.md#splits) as the table grows; on for your own data.",
    )
    every_fold: bool = setting(
        False, Owner.CORPUS, "Hold out every training document in turn, not only about 2,000."
    )


class TokenizeSettings(Section):
    """These say how a text is cut into words and sentences."""

    read_by = ("download", "tokenize", "train")
    language: str = setting(
        "en",
        Owner.CORPUS,
        "A [language](targets.md#languages) code, `xx` for several, or `auto`, as for your own data",
        also_read_by=("budget", "parse", "transform"),
        everyday=True,
    )
    sentence_per_line: bool = setting(False, Owner.CORPUS, "End a sentence at each line break.")
    rules: Literal[1, 2] = setting(
        FIRST_TOKENIZER_RULES,
        Owner.CORPUS,
        "The tokenizer's version. Under 1, `ja`, `ko`, `th` and `vi` need an extra package.",
    )


class ParseSettings(Section):
    """These say where the discourse trees come from."""

    read_by = ("parse", "train")
    trees: Literal["parsed", "chain", "flat", "random", "none"] = setting(
        "parsed",
        Owner.PARSER,
        "As controls, `chain` hangs each EDU on the one before, and `flat` on the first.",
    )
    conversion: Conversion = setting(
        "yoshida", Owner.PARSER, "How [a list of nuclei](parser.md#two-conversions) becomes dependencies"
    )
    weights: str | None = setting(
        None,
        Owner.PARSER,
        "The [`strong`](parser.md#two-parsers) parser, or a file of weights, in place of the fast one",
    )
    path: str | None = setting(None, Owner.PARSER, "[Your own trees](parser.md#use-your-own-trees)")
    unlabelled: bool = setting(
        False,
        Owner.PARSER,
        "Parse unlabelled documents too, as self-training needs.",
        also_read_by=("transform",),
    )


class VocabSettings(Section):
    """These choose the words that a network or a linear baseline knows."""

    read_by = ("vocab", "embed", "paragraphs", "train")
    rule: Literal["min-count", "unk-share"] = setting(
        "min-count", Owner.VOCABULARY, "HAN's rule, or Ji and Smith's. Setting a rule's number selects it."
    )
    min_count: Count | Auto = setting(
        "auto",
        Owner.VOCABULARY,
        "Keep words seen at least this often. Addresses, long numbers and a single document's words "
        "are never kept.",
    )
    unk_share: Share | Auto = setting("auto", Owner.VOCABULARY, "The greatest share of tokens left unknown")
    lowercase: bool = setting(True, Owner.VOCABULARY, "Lower-case words.")
    number_token: bool = setting(False, Owner.VOCABULARY, "Read all numbers as one token.")
    punctuation: bool = setting(True, Owner.VOCABULARY, "Keep punctuation.", also_read_by=("transform",))


class EmbedSettings(Section):
    """These say how the word vectors start."""

    read_by = ("embed",)
    source: Literal["fasttext", "file", "random", "labels"] | Auto = setting(
        "auto", Owner.VECTORS, "`labels` starts from each word's naive Bayes evidence."
    )
    path: str | None = setting(
        None,
        Owner.VECTORS,
        "A GloVe or `.vec` file, plain, gzipped or zipped, or a run's `vectors.parquet`. "
        "Missing words get noise, and words that are not UTF-8 are skipped and counted.",
    )
    width: Width = setting(
        200, Owner.VECTORS, "A vector's width. A file sets its own, but this chooses among a zip's files."
    )
    algorithm: Literal["skipgram", "cbow"] = setting("skipgram", Owner.VECTORS, "fastText's algorithm")
    epochs: Count | Auto = setting("auto", Owner.VECTORS, "fastText's epochs")
    window: Count = setting(5, Owner.VECTORS, "fastText's window")
    subwords: bool = setting(True, Owner.VECTORS, "Use fastText's subwords.")
    threads: Count | All = setting(
        "all", Owner.MODEL, "fastText's threads. Only 1 is repeatable.", also_read_by=("paragraphs",)
    )
    seed: Seed = setting(
        0, Owner.MODEL, "The seed of vectors other than fastText's", also_read_by=("paragraphs",)
    )


class BaselineSettings(Section):
    """These shape the NB-SVM that every model is compared with."""

    read_by = ("baseline",)
    ngrams: Annotated[int, Field(ge=1, le=3)] = setting(2, Owner.BASELINE, "The NB-SVM's longest n-gram")
    c: Positive | Auto = setting(
        "auto", Owner.BASELINE, "The NB-SVM's C; `auto` tries five, from 0.0003 to 0.1."
    )


class ModelSettings(Section):
    """These choose the stack's members and shape its network. A model folder stores them."""

    read_by = ("train",)
    name: str = setting("strata", Owner.MODEL, "The [preset](models.md)", everyday=True)
    hidden: Width = setting(
        50, Owner.NETWORK, "The RNN's width in each direction. Unit vectors are twice as wide."
    )
    units: Literal["sentences", "edus", "document", "characters"] = setting(
        "sentences",
        Owner.NETWORK,
        "What a document is cut into",
        also_read_by=("transform",),
        linear_refuses=True,
    )
    max_unit_tokens: Count = setting(
        128, Owner.NETWORK, "A longer unit is split, never truncated.", also_read_by=("transform",)
    )
    front: Literal["none", "cnn", "tcn"] = setting("none", Owner.NETWORK, "The convolution before the RNN")
    filters: Width = setting(64, Owner.NETWORK, "The front's filters")
    widths: Widths = setting([3, 4, 5], Owner.NETWORK, "The CNN's widths")
    kmax: CountOrZero = setting(0, Owner.NETWORK, "k-max pooling and batch norm after the CNN")
    cell: Literal["gru", "lstm", "none"] = setting("gru", Owner.NETWORK, "The RNN's cell")
    output_gate_bias: float = setting(
        0.0, Owner.NETWORK, "Where the unit LSTM's output gates start. Below 0, unit vectors start small."
    )
    pooling: Literal["attention", "mean", "max", "last"] = setting(
        "attention", Owner.NETWORK, "How states become one vector"
    )
    context: Literal["unit", "sentence"] = setting(
        "unit",
        Owner.NETWORK,
        "What the word-level RNN runs over. With `sentence`, an EDU's words see their whole sentence.",
    )
    composer: str = setting(
        "sequence",
        Owner.NETWORK,
        "What joins the units: `sequence`, `tree`, `tree-sequence`, `guided`, `gated`, `root`, `mean`, "
        "`depth-weighted`, `self-attention` or [your own](extending.md#a-composer)",
    )
    relations: bool = setting(False, Owner.NETWORK, "Give each relation its own matrix.")
    tree_attention: Literal["sigmoid", "softmax"] = setting(
        "sigmoid", Owner.NETWORK, "`softmax` normalises over a head's children."
    )
    standardise_vectors: bool | Literal["pretrained"] = setting(
        False,
        Owner.NETWORK,
        "Centre each dimension, with a deviation of 0.5. `pretrained` means fastText's or a file's.",
    )
    freeze_vectors: bool | Literal["pretrained", "auto"] = setting(
        False, Owner.NETWORK, "Do not tune the word vectors."
    )
    vector_dropout: Share = setting(0.0, Owner.NETWORK, "Dropout on word vectors")
    front_dropout: Share = setting(0.0, Owner.NETWORK, "Dropout in the front")
    dropout: Share = setting(0.0, Owner.NETWORK, "Dropout on unit and document vectors")
    word_dropout: Share = setting(0.0, Owner.TRAINING, "The share of words read as unknown")
    paragraph_vector: Annotated[int, Field(ge=0, le=4096)] = setting(
        0, Owner.VECTORS, "The paragraph vector's width", also_read_by=("paragraphs",)
    )
    subword_vectors: bool = setting(
        False,
        Owner.NETWORK,
        "Build an unknown word's vector from its characters.",
        also_read_by=("embed",),
        linear_refuses=True,
    )
    transformer: str | None = setting(
        None,
        Owner.NETWORK,
        "A transformer inside the network: a Hugging Face name or a folder",
        also_read_by=("transform",),
        linear_refuses=True,
    )
    tune_transformer: bool = setting(
        False, Owner.TRAINING, "Train the weights of `model.transformer`.", also_read_by=("transform",)
    )
    members: Annotated[int, Field(ge=1, le=100)] = setting(
        1, Owner.TRAINING, "Networks in the ensemble", linear_refuses=True
    )
    network: bool | Auto = setting(
        True,
        Owner.STACK,
        "Add the network; `auto` in `strata`.",
        also_read_by=("budget",),
        everyday=True,
        linear_refuses=True,
    )
    fusion: bool = setting(
        False,
        Owner.STACK,
        "Add the n-grams, as `strata` does. `false` also drops its encoder, unless you name one.",
        also_read_by=("budget", "ngrams", "teach", "baseline"),
        linear_refuses=True,
    )
    ngram_search: bool | Auto = setting(
        "auto",
        Owner.NGRAMS,
        "Let the n-grams read characters, and try several strengths.",
        also_read_by=("budget", "ngrams", "baseline"),
    )
    encoder: EncoderName = setting(
        "none",
        Owner.ENCODER,
        "The pretrained encoder: `none`, `auto` (as in `strata`), a folder, "
        "or a Hugging Face `NAME` or `NAME@REVISION`",
        also_read_by=("budget",),
        everyday=True,
        linear_refuses=True,
    )
    encoder_2: EncoderName = setting(
        "none",
        Owner.ENCODER,
        "A [second encoder](models.md#several-encoders), named like the first. "
        "`auto` adds one for short English texts.",
        also_read_by=("budget",),
        linear_refuses=True,
    )
    encoder_3: EncoderName = setting(
        "none",
        Owner.ENCODER,
        "A third. `auto` adds a larger one for short texts, if `train.time` allows.",
        also_read_by=("budget",),
        linear_refuses=True,
    )
    encoder_pieces: Annotated[int, Field(ge=16)] | All | Auto = setting(
        "auto",
        Owner.ENCODER,
        "The most word pieces that the encoder reads of a document",
        also_read_by=("budget",),
    )
    tune_encoder: bool | Auto = setting(
        "auto", Owner.ENCODER, "Try fine-tuning the encoder.", also_read_by=("budget",)
    )
    contrastive_steps: CountOrZero | Auto = setting(
        0,
        Owner.ENCODER,
        "The steps of [tuning a copy of the encoder](models.md#contrastive-tuning) against the labels' names",
        also_read_by=("budget",),
        linear_refuses=True,
    )
    contrastive_encoder: Literal["encoder", "encoder_2", "encoder_3"] | Auto = setting(
        "auto", Owner.ENCODER, "The member whose copy is tuned", also_read_by=("budget",)
    )
    student: bool | Literal["alone"] = setting(
        False,
        Owner.STACK,
        "Let the members [teach a student](models.md#teaching), as in `strata`. `alone` keeps nothing else.",
        also_read_by=("budget", "teach"),
        linear_refuses=True,
    )
    cascade: bool = setting(
        True, Owner.STACK, "Let the cheap members [answer without the encoder](models.md#the-cascade)."
    )
    columns: bool = setting(
        False, Owner.MODEL, "Add the member that reads `data.features`, as naming any does."
    )
    extra_members: Names = setting([], Owner.MODEL, "[Members of your own](extending.md#a-member)")
    recipe: str | None = setting(
        None,
        Owner.LINEAR,
        "The linear model that a baseline's preset puts in the network's place",
        also_read_by=("budget",),
    )
    c: Positive | Auto = setting(
        "auto", Owner.LINEAR, "The C of an SVM or logistic baseline; `auto` tries five."
    )

    @property
    def encoder_is_optional(self) -> bool:
        """The user shaped nothing of the encoder, so the budget or the stack may leave it out."""
        return self.encoder == "auto" and self.encoder_pieces == "auto" and self.tune_encoder is not True

    @property
    def follows_tree(self) -> bool:
        """The composer reads a discourse tree. A user's own is taken to do so whenever it is given EDUs."""
        if self.composer in SHIPPED_COMPOSERS:
            return self.composer in TREE_COMPOSERS
        return self.units == "edus"


class TrainSettings(Section):
    """These set the run's budget, and say how the network is trained."""

    read_by = ("train",)
    seed: Seed = setting(0, Owner.MODEL, "The training seed", everyday=True)
    time: Duration = setting(
        "auto",
        Owner.STACK,
        "The [budget](models.md#the-budget), as in `90s`, `10m` or `2h`",
        also_read_by=("budget",),
        everyday=True,
    )
    teaching_rows: CountOrZero | Auto = setting(
        "auto",
        Owner.STACK,
        "The most unlabelled rows on which the members [teach each other](models.md#teaching)",
        also_read_by=("budget", "teach"),
    )
    optimizer: Literal["adam", "sgd"] = setting("adam", Owner.TRAINING, "The optimiser")
    lr: Positive = setting(0.001, Owner.TRAINING, "The learning rate")
    pretrained_lr: Positive | None = setting(
        None,
        Owner.TRAINING,
        "The rate for tuned word vectors (unset, `train.lr`) or a tuned transformer (0.00002)",
    )
    relations_rate: Positive = setting(
        1.0, Owner.TRAINING, "The relation matrices' learning rate, as a share of `train.lr`"
    )
    schedule: Literal["constant", "linear"] = setting(
        "constant", Owner.TRAINING, "`linear` lowers the rate to zero."
    )
    warmup: Share = setting(0.0, Owner.TRAINING, "The share of training in which the rate rises")
    momentum: Share = setting(0.9, Owner.TRAINING, "SGD's momentum")
    clip: PositiveOrZero = setting(0.0, Owner.TRAINING, "The largest gradient norm")
    batch_size: Count | Auto = setting("auto", Owner.TRAINING, "Documents in a batch")
    epochs: Count | Auto = setting("auto", Owner.TRAINING, "The most epochs")
    epoch_steps: Count | All = setting(
        "all",
        Owner.TRAINING,
        "The most batches in an epoch, drawn anew each time. `auto` epochs grow to match.",
    )
    patience: Count | Auto = setting("auto", Owner.TRAINING, "The most epochs without improvement")
    average_epochs: PositiveOrZero = setting(
        0.0, Owner.TRAINING, "How far the weights' running average looks back"
    )
    choose_by: Literal["accuracy", "loss"] = setting(
        "accuracy",
        Owner.TRAINING,
        "The epoch is chosen by the target's validation score or calibrated loss. The other breaks ties.",
    )
    adversarial: PositiveOrZero = setting(
        0.0, Owner.TRAINING, "The norm of a document's adversarial noise", linear_refuses=True
    )
    adversarial_cap: Share = setting(
        0.0, Owner.TRAINING, "The noise's limit, as a share of the word vectors' norm"
    )
    skip_easy: bool = setting(False, Owner.TRAINING, "Draw fewer of the documents already learned.")
    self_training: CountOrZero = setting(
        0, Owner.TRAINING, "Further epochs that include unlabelled documents", linear_refuses=True
    )
    ordinal: bool = setting(False, Owner.TRAINING, "Treat numeric labels as ratings.", linear_refuses=True)
    class_weights: Literal["none", "balanced"] = setting(
        "none",
        Owner.MODEL,
        "`balanced` trains and predicts as if classes were equally common.",
        everyday=True,
    )
    token_budget: Count = setting(
        40_000, Owner.TRAINING, "A batch with more tokens runs in parts, whose gradients are added."
    )


class ReportSettings(Section):
    """These say what the report and the page of mistakes show."""

    read_by = ("evaluate",)
    words: Names = setting(
        [],
        Owner.REPORT,
        "Words whose attention is plotted by class. Unset, they are two of the most telling.",
    )
    mistakes: Annotated[int, Field(ge=0, le=200)] = setting(
        10, Owner.REPORT, "How many mistakes are explained"
    )


class Settings(Section):
    """All the settings of a run stand here, by section."""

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
