"""Find the user's own copy of a data set, or say how to get one."""

import os
from dataclasses import dataclass
from pathlib import Path

from docstrata.system.errors import UserError
from docstrata.system.schemas import TEST, TRAIN, VALIDATION

# The files that were found, by what each holds: a part, CLASSES or WHOLE.
Copy = dict[str, Path]
WHOLE, CLASSES = "whole", "classes"

ZHANG_FOLDERS = {
    "yelp-full": "yelp_review_full_csv",
    "yahoo": "yahoo_answers_csv",
    "amazon": "amazon_review_full_csv",
}
ZHANG_FILES = {TRAIN: "train.csv", TEST: "test.csv", CLASSES: "classes.txt"}
_TANG_PARTS = {TRAIN: "train", VALIDATION: "dev", TEST: "test"}
_TABLE_SUFFIXES = ("csv", "tsv", "jsonl", "json", "parquet", "xlsx")


@dataclass(frozen=True)
class _Layout:
    names: dict[str, list[str]]  # what a file holds -> what it may be called
    by_hand: str | None  # what to get, where there is no download


def _zhang(folder: str) -> _Layout:
    unpacked = {role: [f"{folder}/{file}"] for role, file in ZHANG_FILES.items()}
    return _Layout({WHOLE: [f"{folder}.tgz"], **unpacked}, None)


def _tang(*stems: str) -> _Layout:
    names = {part: [f"{stem}-{word}.txt.ss" for stem in stems] for part, word in _TANG_PARTS.items()}
    train, validation, test = (spellings[0] for spellings in names.values())
    by_hand = f"get {train}, {validation} and {test} from the authors (Tang, Qin and Liu, EMNLP 2015)"
    return _Layout(names, by_hand)


LAYOUTS = {
    **{name: _zhang(folder) for name, folder in ZHANG_FOLDERS.items()},
    **{name: _tang(name) for name in ("yelp-2013", "yelp-2014", "yelp-2015")},
    "imdb-10": _tang("imdb-10", "imdb"),
    "yelp-2018": _Layout(
        {WHOLE: ["yelp_academic_dataset_review.json"]},
        "accept Yelp's terms at https://www.yelp.com/dataset and unpack yelp_academic_dataset_review.json",
    ),
    "mfc": _Layout(
        {WHOLE: ["immigration.json"]},
        "build the Media Frames Corpus's immigration.json (Card et al., 2015), "
        "whose text needs a LexisNexis licence",
    ),
    "bills": _Layout(
        {WHOLE: [f"bills.{suffix}" for suffix in _TABLE_SUFFIXES]},
        "get the corpus from http://www.ark.cs.cmu.edu/bills/ and save it as bills.csv, "
        "with the columns text, label and split (train or test)",
    ),
}


def find_copy(name: str, path: Path | None = None) -> Copy:
    """The files at `path`, else in DOCSTRATA_DATA. There are none if the data set is to be downloaded."""
    layout = LAYOUTS[name]
    folder = path or os.environ.get("DOCSTRATA_DATA")
    if path is not None and path.is_file():
        if WHOLE not in layout.names:
            raise UserError(f"{name} is several files; set data.path to their folder, not to {path.name}")
        return {WHOLE: path}
    copy = _search(Path(folder), layout, named=path is not None) if folder else {}
    if WHOLE in copy:
        return {WHOLE: copy[WHOLE]}
    if TRAIN in copy:
        return copy
    if layout.by_hand is None and path is None:
        return {}
    wanted = " or ".join(layout.names[role][0] for role in (WHOLE, TRAIN) if role in layout.names)
    if layout.by_hand is None:
        raise UserError(f"{path} holds no {wanted}; correct data.path, or set it to null to download {name}")
    cause = f"{folder} holds no {wanted}" if folder else "DOCSTRATA_DATA is not set"
    place = "in that folder" if folder else "in a folder, and set DOCSTRATA_DATA to it"
    raise UserError(
        f"{name} must be fetched by hand, and {cause}; {layout.by_hand}, then put the data {place}"
    )


def _search(folder: Path, layout: _Layout, named: bool) -> Copy:
    """Look in the folder, then one level down, where unpacking an archive leaves its files."""
    copy = {}
    for role, names in layout.names.items():
        # A bare train.csv could be any data set's, unless the user named its folder.
        names = [*names, *(Path(name).name for name in names if named)]
        patterns = (
            f"{level}{name}{packed}" for level in ("", "*/") for name in names for packed in ("", ".gz")
        )
        files = (file for pattern in patterns for file in sorted(folder.glob(pattern)) if file.is_file())
        if file := next(files, None):
            copy[role] = file
    return copy
