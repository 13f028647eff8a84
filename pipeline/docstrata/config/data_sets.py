"""What each data set changes from the defaults in `sections`."""

from docstrata.config.sections import QUICK_VECTORS, Overrides

DATA_SETS: dict[str, Overrides] = {
    "imdb-sample": QUICK_VECTORS | {"data.sample": 8000, "split.test": 0.275, "embed.epochs": 3},
    "imdb": {"data.unlabelled": False},
    "movies": {"split.fold": 0, "tokenize.sentence_per_line": True},
    "debates": {"tokenize.sentence_per_line": True},
    "file": {},
}
