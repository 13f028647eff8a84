"""One pass over a corpus before training: what is usable, and what will cause trouble."""

import hashlib
import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations

import numpy as np
import pyarrow as pa

from docstrata.corpus.labels import label_key, merge_labels, sort_labels
from docstrata.corpus.tables.limits import MOST_CLASSES
from docstrata.corpus.tables.records import listing
from docstrata.system.errors import UserError
from docstrata.system.schemas import TEST, TRAIN, VALIDATION
from docstrata.text.cleaning import blank_markup

DOMINANT_SHARE = 0.95
# With fewer documents than this, labels that never repeat say little about the column.
_ENOUGH_TO_JUDGE = 20
# With more labels than this for each document, the column names documents and not classes.
_ID_SHARE = 0.8
_ENOUGH_TO_TRAIN = 40
_QUANTILES = {"min": 0.0, "median": 0.5, "p95": 0.95, "max": 1.0}

_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
_LETTER = re.compile(r"[^\W\d_]")
# Scripts that put no spaces between words, with the language code that spaCy has for them.
_UNSPACED_SCRIPTS = {
    ("Japanese", "ja"): re.compile("[\u3040-\u30ff]"),
    ("Chinese", "zh"): re.compile("[\u3400-\u9fff]"),
    ("Thai", "th"): re.compile("[\u0e00-\u0e7f]"),
    ("Lao, Tibetan, Burmese or Khmer", "xx"): re.compile("[\u0e80-\u0fff\u1000-\u109f\u1780-\u17ff]"),
}
_OPENING_CHARACTERS = 200


def has_words(text: str) -> bool:
    """Whether the text holds a letter or a digit, apart from line-break markup."""
    return text[:1].isalnum() or _LETTER_OR_DIGIT.search(blank_markup(text)) is not None


def text_key(text: str) -> bytes:
    """A digest that is equal for copies that differ only in case and white space."""
    plain = " ".join(unicodedata.normalize("NFC", text).casefold().split())
    return hashlib.blake2b(plain.encode(errors="surrogatepass"), digest_size=12).digest()


def language_warning(texts: Iterable[str], language: str, seen: Counter | None = None) -> str | None:
    """A warning if English rules would meet text that has no spaces between its words.

    Give each chunk of a stream the same `seen`, so that the advice follows the whole stream's majority.
    """
    seen = Counter() if seen is None else seen
    seen.update(map(_unspaced_script, filter(has_words, texts)))
    return _describe_scripts(seen, language)


def _unspaced_script(text: str) -> tuple[str, str] | None:
    opening = text[:_OPENING_CHARACTERS]
    if opening.isascii():
        return None
    counts = {script: len(pattern.findall(opening)) for script, pattern in _UNSPACED_SCRIPTS.items()}
    # A quoted name, or the kana in a shrug, does not make a text foreign.
    if sum(counts.values()) < max(2, 0.3 * len(_LETTER.findall(opening))):
        return None
    return next(script for script, count in counts.items() if count)


def _describe_scripts(scripts: Counter[tuple[str, str] | None], language: str) -> str | None:
    found = [(script, count) for script, count in scripts.most_common() if script]
    if language != "en" or not found:
        return None
    (name, code), count = found[0]
    advice = f"train with --language {code}" if count >= scripts[None] else "it suits the others, so keep it"
    return (
        f"{count:,} of {scripts.total():,} texts look like {name}, which the "
        f"language setting 'en' cannot split into words; {advice}."
    )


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
    label_names: dict[str, str]
    problems: list[str] = field(default_factory=list)
    in_train_and_validation: int = 0

    def require_trainable(self) -> None:
        if not self.documents:
            raise UserError(
                f"No row has both words and a label ({self.unlabelled:,} have no label, "
                f"{sum(self.skipped.values()):,} have no words); check --text and --label."
            )
        if len(self.labels) == 1:
            raise UserError(
                f"Every document has the label {listing(self.labels)}, and training needs at least two "
                "classes; add examples of another class, or check --label."
            )
        are_ids = self.documents >= _ENOUGH_TO_JUDGE and len(self.labels) > _ID_SHARE * self.documents
        if are_ids or len(self.labels) > MOST_CLASSES:
            raise UserError(
                f"{self.documents:,} documents have {len(self.labels):,} different labels, but classes must "
                f"repeat and number at most {MOST_CLASSES:,}; name a column of classes with --label."
            )

    def usable(self, table: pa.Table) -> pa.Table:
        """The batch without its skipped rows, and with each label as its class's name."""
        table = table.filter(pa.array(map(has_words, table["text"].to_pylist()), pa.bool_()))
        names = [self.label_names.get(label) for label in table["label"].to_pylist()]
        position = table.schema.get_field_index("label")
        return table.set_column(position, "label", pa.array(names, pa.string()))


def screen(batches: Callable[[], Iterable[pa.Table]], language: str = "en") -> Screening:
    """Read tables of text, label and part once. Memory grows by a digest a document, never by its text."""
    spellings: Counter[str] = Counter()
    skipped: Counter[str] = Counter()
    scripts: Counter[tuple[str, str] | None] = Counter()
    lengths = array("q")
    class_of = cache(label_key)
    first_class: dict[bytes, str] = {}
    conflicting: set[bytes] = set()
    in_part: dict[str, set[bytes]] = {TRAIN: set(), VALIDATION: set(), TEST: set()}

    for batch in batches():
        columns = (batch[name].to_pylist() for name in ("text", "label", "part"))
        for text, label, part in zip(*columns, strict=True):
            if not has_words(text):
                skipped["no words" if text.strip() else "empty text"] += 1
                continue
            scripts[_unspaced_script(text)] += 1
            if not label or not class_of(label):
                continue
            spellings[label] += 1
            lengths.append(len(unicodedata.normalize("NFC", text)))
            key = text_key(text)
            if first_class.setdefault(key, class_of(label)) != class_of(label):
                conflicting.add(key)
            in_part[part or TRAIN].add(key)

    names = merge_labels(spellings)
    classes: Counter[str] = Counter()
    for spelling, count in spellings.items():
        classes[names[spelling]] += count
    shared = {(a, b): len(in_part[a] & in_part[b]) for a, b in combinations(in_part, 2)}
    screening = Screening(
        documents=len(lengths),
        labels={name: classes[name] for name in sort_labels(classes)},
        unlabelled=scripts.total() - len(lengths),
        characters=sum(lengths),
        skipped=dict(sorted(skipped.items())),
        lengths={name: round(np.quantile(lengths or [0], share)) for name, share in _QUANTILES.items()},
        duplicates=len(lengths) - len(first_class),
        conflicting=len(conflicting),
        in_train_and_test=shared[TRAIN, TEST],
        in_train_and_validation=shared[TRAIN, VALIDATION],
        label_names=names,
    )
    problems = [_describe_scripts(scripts, language), *_label_problems(classes)]
    screening.problems.extend([*filter(None, problems), *_copy_problems(screening, shared)])
    return screening


def _label_problems(classes: Counter[str]) -> Iterable[str]:
    if len(classes) < 2:
        return
    documents = classes.total()
    if documents < _ENOUGH_TO_TRAIN:
        yield f"{documents} labelled documents are too few to learn from or to score on reliably; label more."
    if documents >= _ENOUGH_TO_JUDGE and len(classes) > documents / 2:
        yield (
            f"{documents:,} documents have {len(classes):,} different labels; "
            "check that --label names a column of classes."
        )
    elif lone := [name for name, count in classes.items() if count == 1]:
        yield f"Classes with only one example cannot be both learned and tested: {listing(lone)}."
    if dotted := [name for name in classes if name.endswith(".") and name[:-1] in classes]:
        yield f"A final full stop makes these labels classes of their own: {listing(dotted)}."
    [(largest, count)] = classes.most_common(1)
    if count / documents >= DOMINANT_SHARE:
        yield (
            f"{count / documents:.0%} of the documents are {largest!r}; class weights help the other "
            "classes: set train.class_weights=balanced."
        )


def _copy_problems(screening: Screening, shared: dict[tuple[str, str], int]) -> Iterable[str]:
    if screening.duplicates:
        yield f"Duplicates, which repeat an earlier document's text: {screening.duplicates:,}."
    if screening.conflicting:
        yield f"Texts that appear under more than one label: {screening.conflicting:,}."
    for (first, second), count in shared.items():
        if count:
            yield f"Texts in both {first} and {second}, which flatter the {second} score: {count:,}."
