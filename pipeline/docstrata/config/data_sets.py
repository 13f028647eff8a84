"""Each data set changes a few of the defaults in `sections`."""

from docstrata.config.sections import Overrides

# These are several times quicker than skip-gram with subwords. The wide window is what carries sentiment.
QUICK_VECTORS: Overrides = {"embed.algorithm": "cbow", "embed.subwords": False, "embed.window": 12}

# Their files hold a sentence per line once read. The share stands in for a test file that a copy lacks.
_TANG: Overrides = {"tokenize.sentence_per_line": True, "split.test": 0.1}

DATA_SETS: dict[str, Overrides] = {
    "imdb-sample": QUICK_VECTORS | {"data.sample": 8000, "split.test": 0.275, "embed.epochs": 3},
    "imdb": {"data.unlabelled": False},
    "movies": {"split.fold": 0, "tokenize.sentence_per_line": True},
    "debates": {"tokenize.sentence_per_line": True},
    # The defaults are already the papers' protocol: a tenth of the training part validates.
    "yelp-full": {},
    "yahoo": {},
    "amazon": {},
    "yelp-2013": _TANG,
    "yelp-2014": _TANG,
    "yelp-2015": _TANG,
    "imdb-10": _TANG,
    "yelp-2018": {"data.sample": 500_000, "data.unlabelled": False, "split.test": 0.1},
    "mfc": {"split.fold": 0},
    "bills": {},
    # A user's table grows, and a published corpus does not.
    "file": {"split.stable": True, "tokenize.language": "auto"},
}

# A user may hold a copy of these, which data.path can name.
OWN_COPIES = DATA_SETS.keys() - {"imdb-sample", "imdb", "movies", "debates", "file"}

# Ji and Smith's narrowest width, and few epochs, suit a corpus of under 2,000 documents.
_SMALL: Overrides = {
    "model.hidden": 32,
    "train.lr": 0.003,
    "train.batch_size": 16,
    "train.epochs": 7,
    "train.patience": 3,
    "train.average_epochs": 0.5,
}

_DISCOURSE: dict[str, Overrides] = {
    # Past 10,000 training documents, Ji and Smith train vectors from a random start.
    "yelp-full": {"embed.source": "random"},
    "bills": {"embed.source": "random"},
    "movies": _SMALL,
    "debates": _SMALL,
}

# By (data.name, model.name).
PAPER_PAIRS: dict[tuple[str, str], Overrides] = {
    (data, f"discourse-{model}"): overrides
    for data, overrides in _DISCOURSE.items()
    for model in ("full", "unlabeled", "root", "additive", "depth")
}
# With tuned vectors, validation accuracy on IMDb peaks within two epochs.
PAPER_PAIRS |= {
    ("imdb", f"hahnn-{front}"): {"train.epochs": 2, "train.average_epochs": 0.2} for front in ("cnn", "tcn")
}
