"""What people call their columns and their splits."""

import re
import unicodedata

from docstrata.system.schemas import TEST, TRAIN, VALIDATION

# Each role has two ranks: a name of the first wins over any of the second.
TEXT_NAMES = (
    {"text"},
    {"abstract", "article", "body", "comment", "commenttext", "content", "description", "doc", "document"}
    | {"email", "feedback", "fulltext", "message", "passage", "post", "review", "reviewbody", "reviewtext"}
    | {"sentence", "sms", "texte", "texto", "texts", "transcript", "tweet", "utterance", "文本"},
)
LABEL_NAMES = (
    {"label", "labels"},
    {"category", "class", "classification", "classindex", "classname", "intent", "labelname", "polarity"}
    | {"rating", "score", "sentiment", "starrating", "stars", "tag", "target", "topic", "y", "标签"},
)
SPLIT_NAMES = {"split", "subset", "partition"}
ID_NAMES = {"id", "idx", "index", "no", "row", "unnamed0", "indexlevel0"}
ROLE_NAMES: set[str] = set().union(*TEXT_NAMES, *LABEL_NAMES)
HEADER_NAMES = ROLE_NAMES | SPLIT_NAMES | {"id", "date", "title"}

PARTS = {
    **dict.fromkeys(["train", "training", "trainset", "trainingset"], TRAIN),
    **dict.fromkeys(["validation", "validate", "valid", "val", "dev", "development", "devset"], VALIDATION),
    **dict.fromkeys(["test", "testing", "testset", "holdout", "heldout"], TEST),
}

_SEPARATORS = re.compile(r"[\s_\-\ufeff:]+")


def name_key(name: str) -> str:
    """Equal for `Review Text`, `review_text` and `reviewText`."""
    return _SEPARATORS.sub("", unicodedata.normalize("NFKC", name).casefold())
