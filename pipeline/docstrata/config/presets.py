"""A preset is what one model changes from the defaults in `sections`."""

from docstrata.config.baselines import BASELINES
from docstrata.config.data_sets import PAPER_PAIRS, QUICK_VECTORS
from docstrata.config.sections import Overrides

_JI_AND_SMITH: Overrides = {
    "vocab.rule": "unk-share",
    "vocab.number_token": True,
    "vocab.punctuation": False,
    "model.units": "edus",
    "model.cell": "lstm",
    "model.hidden": 64,
    "model.pooling": "last",
    "model.composer": "tree",
    # Frozen vectors stand in for GloVe's, whose spread is close to the standardised one.
    "model.standardise_vectors": "pretrained",
    "model.freeze_vectors": "pretrained",
    "model.vector_dropout": 0.3,
    "model.dropout": 0.3,
    "train.clip": 5.0,
}

# A head adds up its children without dividing, so large unit vectors would saturate its tanh.
_TREE: Overrides = _JI_AND_SMITH | {"model.output_gate_bias": -2.0}

_DISCOURSE_HAN: Overrides = QUICK_VECTORS | {
    "model.units": "edus",
    "model.composer": "tree-sequence",
    "model.standardise_vectors": "pretrained",
    "model.freeze_vectors": "auto",
    "model.dropout": 0.3,
    "train.lr": 0.003,
    "train.clip": 5.0,
    "train.average_epochs": 0.5,
}

# Ji and Smith's tree over a frozen encoder's vector for each EDU. It reads no word vectors.
_DISCOURSE_ENCODER: Overrides = {
    "model.transformer": "intfloat/e5-small-v2",
    "model.units": "edus",
    "model.composer": "tree",
    "model.hidden": 64,
    "model.dropout": 0.1,
    "embed.source": "random",
    "embed.width": 1,
    "train.lr": 0.002,
    "train.schedule": "linear",
    "train.clip": 5.0,
    "train.choose_by": "loss",
}

_ENCODERS: Overrides = {
    "model.encoder": "auto",
    "model.encoder_2": "auto",
    "model.encoder_3": "auto",
    "model.contrastive_steps": "auto",
}

MODELS: dict[str, Overrides] = {
    "han": {},
    "han-avg": {"model.pooling": "mean"},
    "han-max": {"model.pooling": "max"},
    "hahnn-cnn": {"model.front": "cnn", "model.vector_dropout": 0.2},
    "hahnn-tcn": {"model.front": "tcn", "model.front_dropout": 0.1},
    # At the whole rate, the relation matrices learn the training documents by heart.
    "discourse-full": _TREE | {"model.relations": True, "train.relations_rate": 0.03},
    "discourse-unlabeled": _TREE,
    "discourse-root": _JI_AND_SMITH | {"model.composer": "root"},
    "discourse-additive": _JI_AND_SMITH | {"model.composer": "mean"},
    "discourse-depth": _JI_AND_SMITH | {"model.composer": "depth-weighted"},
    "discourse-han": _DISCOURSE_HAN,
    "discourse-encoder": _DISCOURSE_ENCODER,
    "strata": _DISCOURSE_HAN
    | _ENCODERS
    | {
        "model.composer": "guided",
        "model.context": "sentence",
        "model.network": "auto",
        "model.fusion": True,
        "model.student": True,
        "model.hidden": 64,
        "model.dropout": 0.2,
        "embed.epochs": 8,
        "train.lr": 0.006,
        "train.schedule": "linear",
        "train.warmup": 0.1,
        "train.pretrained_lr": 0.002,
        "train.average_epochs": 0.25,
        "train.self_training": 3,
        "train.adversarial": 1.25,
        "train.adversarial_cap": 0.01,
        "train.skip_easy": True,
        "train.choose_by": "loss",
    },
    **BASELINES,
}

# What a model changes when it cannot have trees. The others then refuse to train.
WITHOUT_TREES: dict[str, Overrides] = {"strata": {"model.units": "sentences", "model.composer": "sequence"}}

# Only a network reads trees and word vectors. The other members' explanations are by sentence.
WITHOUT_NETWORK: Overrides = WITHOUT_TREES["strata"] | {
    "model.network": False,
    "model.context": "unit",
    "parse.trees": "none",
    "embed.source": "random",
    "embed.width": 1,
}

# The encoders of `strata` teach a student, and only the student is kept.
MODELS["fast"] = WITHOUT_NETWORK | _ENCODERS | {"model.student": "alone", "model.tune_encoder": False}

# The default run goes through the whole chain, in a few minutes.
_DEFAULT_RUN: Overrides = {"model.network": True, "model.encoder_pieces": 128, "train.self_training": 0}

# By (data.name, model.name). The default run's validation accuracy is level by its fourth epoch.
PAIRS: dict[tuple[str, str], Overrides] = PAPER_PAIRS | {
    ("imdb-sample", "discourse-han"): {"train.epochs": 4},
    ("imdb-sample", "strata"): _DEFAULT_RUN
    | {"train.epochs": 3, "train.batch_size": 32, "train.teaching_rows": 2000},
    ("imdb", "strata"): {"data.unlabelled": True},
}
