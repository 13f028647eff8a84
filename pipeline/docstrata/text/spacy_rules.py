"""Take a language's rules for words and sentences from spaCy, which is imported only when they are needed."""

import json
from functools import cache
from typing import Any

from docstrata.system.errors import UserError
from docstrata.text.language_codes import MIXED, is_known_language, spacy_languages
from docstrata.text.splitter import PATTERNS, Splitter

# A tokenizer's string store grows with every new word, so a long stream starts afresh at this size.
MOST_STORED_STRINGS = 500_000
LONGEST_PATTERN = 500_000  # French's list of hyphenated words takes seconds to compile, so they are split
# spaCy leaves "fun!The" as one word, and text whose line breaks were stripped is full of those.
_JOINING_MARK = r"(?<=[\w!?])[!?](?=[!?]*[^\W\d_])"
# spaCy's own tokenizers for these need another package, or cut Latin words into letters.
_WITHOUT_RULES = {"ja", "ko", "th", "vi", "zh"}


@cache
def load_spacy(language: str) -> tuple[Any, Any]:
    """Return spaCy's rule-based tokenizer and sentence splitter, which need no download."""
    import spacy
    from spacy import attrs

    try:
        pipeline = spacy.blank(language)
    except ImportError as error:
        reason = " ".join(str(error).split())
        raise UserError(f"spaCy cannot tokenize the language {language!r}: {reason}") from None
    if getattr(pipeline.tokenizer, "infix_finditer", None):
        infixes = spacy.util.compile_infix_regex([*pipeline.Defaults.infixes, _JOINING_MARK])
        pipeline.tokenizer.infix_finditer = infixes.finditer
    # For speed: cache every spelling, not the first 10,000, and compute no attribute that goes unread.
    pipeline.tokenizer.max_cache_size = MOST_STORED_STRINGS
    getters = pipeline.vocab.lex_attr_getters
    needed = (attrs.IS_SPACE, attrs.IS_PUNCT, attrs.LANG, attrs.NORM)
    pipeline.vocab.lex_attr_getters = {attribute: getters[attribute] for attribute in needed}
    return pipeline.tokenizer, pipeline.add_pipe("sentencizer")


@cache
def splitter_for(language: str) -> Splitter:
    """Build the language's splitter. One that spaCy has no rules for gets its multilingual rules."""
    if is_known_language(language) and language not in spacy_languages() - _WITHOUT_RULES:
        language = MIXED
    return Splitter(_rules_as_json(*load_spacy(language)))


def _rules_as_json(tokenizer: Any, sentencizer: Any) -> bytes:
    from spacy.attrs import ORTH

    patterns = {}
    for name in PATTERNS:
        method = getattr(tokenizer, name)  # of a compiled pattern
        if method and len(method.__self__.pattern) <= LONGEST_PATTERN:
            patterns[name] = [method.__self__.pattern, method.__self__.flags]
    rules = {
        "patterns": patterns,
        "exceptions": {chunk: [word[ORTH] for word in words] for chunk, words in tokenizer.rules.items()},
        "stops": sorted(sentencizer.punct_chars),
    }
    return json.dumps(rules, sort_keys=True).encode()
