"""Warnings for texts that are not in the language that they are read in."""

import re
from collections import Counter
from collections.abc import Iterable

from docstrata.text.cleaning import has_words
from docstrata.text.language import MIXED, Languages, detect, language_name

_LETTER = re.compile(r"[^\W\d_]")
# Scripts that put no spaces between words, with the language code that spaCy has for them.
_UNSPACED_SCRIPTS = {
    ("Japanese", "ja"): re.compile("[\u3040-\u30ff]"),
    ("Chinese", "zh"): re.compile("[\u3400-\u9fff]"),
    ("Thai", "th"): re.compile("[\u0e00-\u0e7f]"),
    ("Lao, Tibetan, Burmese or Khmer", "xx"): re.compile("[\u0e80-\u0fff\u1000-\u109f\u1780-\u17ff]"),
}
_OPENING_CHARACTERS = 200
# Text in which these are common is English, which saves the second that the identifier takes to load.
_ENGLISH = re.compile(r"\b(?:the|and|with|that|this|but|you|it|not|were|they|have|very)\b", re.IGNORECASE)
_CHARACTERS_FOR_EACH, _SAMPLED_TEXTS = 100, 50


def language_problem(found: Languages, language: str) -> str | None:
    """For a sample of the texts to train on. Every language but English is read in nearly the same way."""
    if language != "en":
        return None
    if found.code != "en":
        return (
            f"The texts look like {describe_languages(found)}, but the language is set to en, so they "
            "meet an English encoder and discourse parser; leave out --language, or set tokenize.language "
            "to auto."
        )
    others = {code: count for code, count in found.counts.items() if code != "en"}
    if (share := sum(others.values()) / max(sum(found.counts.values()), 1)) < 0.01:
        return None
    return (
        f"About {share:.0%} of the texts look like other languages, such as "
        f"{language_name(next(iter(others)))}, but are read as English, by the discourse parser too; "
        f"if they matter, add --language {MIXED}."
    )


def describe_languages(found: Languages) -> str:
    if found.code != MIXED:
        return language_name(found.code)
    return f"several languages ({', '.join(map(language_name, list(found.counts)[:4]))})"


def parser_warning(texts: list[str]) -> str | None:
    """For texts that an English discourse parser is about to read."""
    openings = [text[:1000] for text in texts[:: len(texts) // _SAMPLED_TEXTS + 1]]
    if all(
        len(_ENGLISH.findall(text)) * _CHARACTERS_FOR_EACH >= len(text) - 20 * text.isascii()
        for text in openings
    ):
        return None
    if (found := detect(openings)).code == "en":
        return None
    return f"the texts look like {describe_languages(found)}, but this model and its parser know only English"


def language_warning(texts: Iterable[str], language: str, seen: Counter | None = None) -> str | None:
    """For tokenizer rules 1: a warning if English ones would meet text that has no spaces between its words.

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
