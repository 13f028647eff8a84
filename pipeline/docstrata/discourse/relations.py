"""These are the labels that a discourse tree can have."""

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

NUCLEUS = "nucleus"
SATELLITE = "satellite"
# Of two adjacent spans: which is the nucleus (N) and which the satellite (S).
NUCLEARITIES = ("NN", "NS", "SN")
