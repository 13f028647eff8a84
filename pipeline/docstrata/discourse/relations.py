"""The labels of a discourse tree."""

ROOT = "root"
ELABORATION = "elaboration"
JOINT = "joint"
SAME_UNIT = "same-unit"

# GUM's 15 coarse classes, after the label of the one EDU that has no head.
RELATIONS: tuple[str, ...] = (
    ROOT,
    "adversative",
    "attribution",
    "causal",
    "context",
    "contingency",
    ELABORATION,
    "evaluation",
    "explanation",
    JOINT,
    "mode",
    "organization",
    "purpose",
    "restatement",
    SAME_UNIT,
    "topic",
)

NUCLEUS, SATELLITE = "nucleus", "satellite"
# Of two adjacent spans: which is the nucleus (N) and which the satellite (S).
NUCLEARITIES = ("NN", "NS", "SN")
