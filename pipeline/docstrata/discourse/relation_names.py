"""Map other treebanks' names for relations to the nearest of RELATIONS."""

import re

from docstrata.discourse.relations import RELATIONS, ROOT

# The RST Discourse Treebank's relations and classes, and those of classic RST and early GUM.
_OTHER_NAMES = {
    "adversative": "antithesis concession contrast",
    "causal": "cause cause-effect cause-result consequence effect nonvolitional-cause nonvolitional-result "
    "non-volitional-cause non-volitional-result result volitional-cause volitional-result",
    "context": "background circumstance temporal-after temporal-before temporal-same-time",
    "contingency": "condition hypothetical otherwise unconditional unless",
    "elaboration": "definition e-elaboration elab example",
    "evaluation": "comment conclusion interpretation",
    "explanation": "evidence justify motivation reason",
    # A nucleus that hangs by "span" beside another has no relation of its own.
    "joint": "conjunction disjunction inverted-sequence list sequence span temporal topic-change topic-drift "
    "topic-shift",
    "mode": "analogy comparison manner manner-means means preference proportion",
    "organization": "heading preparation textual-organization textualorganization",
    "purpose": "enablement",
    "restatement": "restatement-mn summary",
    "same-unit": "sameunit",
    "topic": "comment-topic problem-solution question question-answer rhetorical-question solutionhood "
    "statement-response",
}
_CLASSES = {name: relation for relation, names in _OTHER_NAMES.items() for name in names.split()}
# The treebank marks an embedded unit with -e, and the side that a relation describes with -n or -s.
_MARKS = re.compile(r"(?:-[nsmr])?(?:-e)?$")


def known_relation(name: str) -> str | None:
    """Return the class of a relation's name, however it is spelt, or None for an unknown one."""
    hyphenated = "-".join(name.lower().replace("_", " ").split())
    bare = _MARKS.sub("", hyphenated)
    if bare in _CLASSES:
        return _CLASSES[bare]
    # GUM's fine names, and many of the treebank's, begin with their class.
    for candidate in (bare, bare.partition("-")[0]):
        if candidate in RELATIONS and candidate != ROOT:
            return candidate
    return None
