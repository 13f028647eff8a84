"""One pass over a corpus before training: what is usable, and what will cause trouble."""

import hashlib
import heapq
import unicodedata
from array import array
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pyarrow as pa

from docstrata.corpus.classes import read_classes
from docstrata.corpus.labels import LabelColumn, Sample, label_key
from docstrata.corpus.language_advice import language_problem
from docstrata.system.errors import UserError
from docstrata.system.schemas import TEST, TRAIN, VALIDATION
from docstrata.text.cleaning import has_words as has_words
from docstrata.text.language import detect

_QUANTILES = {"min": 0.0, "median": 0.5, "p95": 0.95, "max": 1.0}
_PARTS = TRAIN, VALIDATION, TEST
# The openings of this many texts tell the target, and the first of them the language.
_SAMPLED_TEXTS, _LANGUAGE_TEXTS, _OPENING_CHARACTERS = 1000, 300, 2000
_EXAMPLES, _EXAMPLE_CHARACTERS = 3, 200

ReadLabels = Callable[[Counter[str], Sample], LabelColumn]


def text_key(text: str) -> bytes:
    """A digest that is equal for copies that differ only in case and white space."""
    plain = " ".join(unicodedata.normalize("NFC", text).casefold().split())
    return hashlib.blake2b(plain.encode(errors="surrogatepass"), digest_size=12).digest()


@dataclass(frozen=True)
class Screening:
    """What training would see. Copies and lengths are counted among the usable labelled rows."""

    documents: int
    labels: dict[str, int]  # in the order of sort_labels
    unlabelled: int
    characters: int
    skipped: dict[str, int]
    lengths: dict[str, int]  # min, median, p95 and max, in characters
    duplicates: int  # rows that repeat an earlier text
    conflicting: int  # texts found under two labels
    in_train_and_test: int  # texts found in both of the source's own parts
    label_names: dict[str, str]  # each spelling's cell
    problems: list[str] = field(default_factory=list)
    in_train_and_validation: int = 0
    target: str = "label"
    values: dict[str, float] = field(default_factory=dict)  # the min, median and max of a number
    language: str = "en"
    languages: dict[str, int] = field(default_factory=dict)  # of the sampled texts that could be told
    examples: list[dict[str, str]] = field(default_factory=list)
    refusal: str | None = None

    def require_trainable(self) -> None:
        if self.refusal:
            raise UserError(self.refusal)
        if not self.documents:
            skipped = "".join(
                f", {count:,} are skipped for {reason}" for reason, count in self.skipped.items()
            )
            raise UserError(
                f"No row has both words and a label ({self.unlabelled:,} have no label{skipped}); "
                "check --text and --label."
            )

    def usable(self, table: pa.Table) -> pa.Table:
        """The batch without its skipped rows, and with each label as its target spells it."""
        table = table.filter(pa.array(map(has_words, table["text"].to_pylist()), pa.bool_()))
        names = [self.label_names.get(label) for label in table["label"].to_pylist()]
        position = table.schema.get_field_index("label")
        return table.set_column(position, "label", pa.array(names, pa.string()))


class _Rows:
    """Those with words and a label. Memory grows by a digest a document, never by its text."""

    def __init__(self, batches: Iterable[pa.Table]) -> None:
        self.skipped, self.with_words = Counter[str](), 0
        self.spellings: dict[str, int] = {}  # numbered
        self.sample: dict[bytes, tuple[str, str]] = {}  # by the lowest keys, so that order changes nothing
        texts: dict[bytes, int] = {}
        rows = array("q")
        for batch in batches:
            columns = (batch[name].to_pylist() for name in ("text", "label", "part"))
            for text, label, part in zip(*columns, strict=True):
                if not has_words(text):
                    self.skipped["no words" if text.strip() else "empty text"] += 1
                    continue
                self.with_words += 1
                if label and (label in self.spellings or label_key(label)):
                    self.sample.setdefault(key := text_key(text), (text[:_OPENING_CHARACTERS], label))
                    rows.extend(
                        [
                            texts.setdefault(key, len(texts)),
                            self.spellings.setdefault(label, len(self.spellings)),
                        ]
                    )
                    rows.extend([_PARTS.index(part or TRAIN), len(unicodedata.normalize("NFC", text))])
            self.sample = dict(heapq.nsmallest(_SAMPLED_TEXTS, self.sample.items()))
        self.columns = np.array(rows, np.int64).reshape(-1, 4).T  # text, spelling, part and length


def screen(
    batches: Callable[[], Iterable[pa.Table]], language: str = "en", read_labels: ReadLabels | None = None
) -> Screening:
    """Read tables of text, label and part once. `language` may be auto."""
    rows = _Rows(batches())
    spellings = Counter(dict(zip(rows.spellings, np.bincount(rows.columns[1]).tolist(), strict=True)))
    sample = list(rows.sample.values())
    column = read_labels(spellings, sample) if read_labels else read_classes(spellings)
    numbers = {cell: number for number, cell in enumerate(set(column.cells.values()))}
    cells = np.array([numbers.get(column.cells.get(each, ""), -1) for each in spellings], int)[
        rows.columns[1]
    ]
    (texts, _, parts, lengths), cells = rows.columns[:, cells >= 0], cells[cells >= 0]
    in_part = {part: np.unique(texts[parts == number]) for number, part in enumerate(_PARTS)}
    shared = {(a, b): len(np.intersect1d(in_part[a], in_part[b], True)) for a, b in combinations(_PARTS, 2)}
    found = detect([text for text, _ in sample[:_LANGUAGE_TEXTS]] if language in ("auto", "en") else [])
    language = found.code if language == "auto" else language
    screening = Screening(
        documents=len(texts),
        labels=column.counts,
        unlabelled=rows.with_words - len(texts),
        characters=int(lengths.sum()),
        skipped=dict(sorted(rows.skipped.items())),
        lengths={
            name: round(np.quantile(lengths if len(texts) else [0], q)) for name, q in _QUANTILES.items()
        },
        duplicates=len(texts) - len(np.unique(texts)),
        conflicting=int(np.sum(np.bincount(np.unique([texts, cells], axis=1)[0]) > 1)),
        in_train_and_test=shared[TRAIN, TEST],
        in_train_and_validation=shared[TRAIN, VALIDATION],
        label_names=column.cells,
        target=column.target,
        values=column.values,
        language=language,
        languages=found.counts,
        examples=_examples(sample, column),
        refusal=column.refusal,
    )
    problems = [language_problem(found, language), *column.problems, *_copy_problems(screening, shared)]
    screening.problems.extend(filter(None, problems))
    return screening


def _examples(sample: Sample, column: LabelColumn) -> list[dict[str, str]]:
    """With different labels, as far as there are any."""
    labelled = [(text, column.cells[spelling]) for text, spelling in sample if spelling in column.cells]
    firsts = {label: (text, label) for text, label in reversed(labelled)}
    chosen = list(dict.fromkeys([*(each for each in labelled if firsts[each[1]] == each), *labelled]))
    return [{"text": text[:_EXAMPLE_CHARACTERS], "label": label} for text, label in chosen[:_EXAMPLES]]


def _copy_problems(screening: Screening, shared: dict[tuple[str, str], int]) -> Iterable[str]:
    if screening.duplicates:
        yield f"Duplicates, which repeat an earlier document's text: {screening.duplicates:,}."
    if screening.conflicting:
        yield f"Texts that appear under more than one label: {screening.conflicting:,}."
    for (first, second), count in shared.items():
        if count:
            yield f"Texts in both {first} and {second}, which flatter the {second} score: {count:,}."
