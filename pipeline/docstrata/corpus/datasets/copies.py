"""Find the user's own copy of a data set, or say how to get one."""

import os
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from docstrata.system.errors import UserError
from docstrata.system.schemas import TEST, TRAIN, VALIDATION

# The files that were found, by their role: a part's name, CLASSES or WHOLE.
Copy = dict[str, Path]
WHOLE = "whole"
CLASSES = "classes"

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
    names: dict[str, list[str]]  # what the file of each role may be called, with the usual name first
    by_hand: str | None  # what to get, where there is no download


def _zhang_layout(folder: str) -> _Layout:
    unpacked = {role: [f"{folder}/{file}"] for role, file in ZHANG_FILES.items()}
    return _Layout({WHOLE: [f"{folder}.tgz"], **unpacked}, by_hand=None)


def _tang_layout(*stems: str) -> _Layout:
    names = {}
    for part, suffix in _TANG_PARTS.items():
        names[part] = [f"{stem}-{suffix}.txt.ss" for stem in stems]
    files = f"{names[TRAIN][0]}, {names[VALIDATION][0]} and {names[TEST][0]}"
    return _Layout(names, f"get {files} from the authors (Tang, Qin and Liu, EMNLP 2015)")


LAYOUTS = {
    **{name: _zhang_layout(folder) for name, folder in ZHANG_FOLDERS.items()},
    **{name: _tang_layout(name) for name in ("yelp-2013", "yelp-2014", "yelp-2015")},
    "imdb-10": _tang_layout("imdb-10", "imdb"),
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
    """Find the files at `path`, or else in DOCSTRATA_DATA. An empty copy means that a download is needed."""
    layout = LAYOUTS[name]
    if path is not None and path.is_file():
        if WHOLE not in layout.names:
            raise UserError(f"{name} is several files; set data.path to their folder, not to {path.name}")
        return {WHOLE: path}

    folder = path or os.environ.get("DOCSTRATA_DATA")
    if folder:
        copy = _search(Path(folder), layout, is_named=path is not None)
        if WHOLE in copy:
            return {WHOLE: copy[WHOLE]}
        if TRAIN in copy:
            return copy
    if layout.by_hand is None and path is None:
        return {}
    raise _not_found(name, layout, folder)


def _search(folder: Path, layout: _Layout, is_named: bool) -> Copy:
    copy = {}
    for role, names in layout.names.items():
        # A bare train.csv could be any data set's, unless the user named its folder.
        if is_named:
            names = names + [Path(name).name for name in names]
        file = _first_file(folder, names)
        if file is not None:
            copy[role] = file
    return copy


def _first_file(folder: Path, names: list[str]) -> Path | None:
    """Look in the folder, and then one level down, where unpacking an archive leaves its files."""
    for level, name, suffix in product(("", "*/"), names, ("", ".gz")):
        for file in sorted(folder.glob(f"{level}{name}{suffix}")):
            if file.is_file():
                return file
    return None


def _not_found(name: str, layout: _Layout, folder: Path | str | None) -> UserError:
    wanted = " or ".join(layout.names[role][0] for role in (WHOLE, TRAIN) if role in layout.names)
    if layout.by_hand is None:
        return UserError(
            f"{folder} holds no {wanted}; correct data.path, or set it to null to download {name}"
        )
    if folder:
        cause = f"{folder} holds no {wanted}"
        remedy = "put the data in that folder"
    else:
        cause = "DOCSTRATA_DATA is not set"
        remedy = "put the data in a folder, and set DOCSTRATA_DATA to it"
    return UserError(f"{name} must be fetched by hand, and {cause}; {layout.by_hand}, then {remedy}")
