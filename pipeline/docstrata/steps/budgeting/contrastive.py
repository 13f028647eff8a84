"""Say which tables get contrastive tuning, and how many steps of it."""

from docstrata.config.sections import ModelSettings
from docstrata.members.encoder.tuning_limits import TEXTS_IN_BATCH
from docstrata.steps.budgeting.costs import Costs, Sizes

SHORT_PIECES = 48  # in a mean text
FEWEST_DOCUMENTS = 100  # labelled, besides the test ones
FEWEST_STEPS = 60
MOST_STEPS = 4000
MOST_EPOCHS = 10
# With no budget, it takes this long on the reference machine. A small table must stay quick, and many
# unlabelled rows have the first claim.
DEFAULT_SECONDS = 130
FEWEST_DEFAULT_DOCUMENTS = 500
MOST_DEFAULT_TEACHING_ROWS = 2000


def obstacle(model: ModelSettings, sizes: Sizes, has_few_labels: bool) -> str | None:
    """Say why this run cannot have contrastive tuning at all, if it cannot."""
    if not sizes.has_names:
        return "needs labels with names, and this table's labels are numbers to predict"
    if has_few_labels:
        return "needs enough labelled documents to hold some out"
    if model.student == "alone":
        return "is of no use to a model that keeps only the student"
    return None


def suits(model: ModelSettings, sizes: Sizes) -> bool:
    """Tell whether it is worth trying unasked. A user who chose whether to fine-tune has had their say."""
    is_short = sizes.pieces.mean() <= SHORT_PIECES
    return bool(is_short) and model.tune_encoder == "auto" and _learned(sizes) >= FEWEST_DOCUMENTS


def default_seconds(model: ModelSettings, sizes: Sizes, n_teaching: int) -> float:
    """Return what it may take with no budget. Only the default encoder's speed is known without a trial."""
    is_small = _learned(sizes) < FEWEST_DEFAULT_DOCUMENTS
    if is_small or n_teaching >= MOST_DEFAULT_TEACHING_ROWS or model.encoder != "auto":
        return 0
    return DEFAULT_SECONDS


def affordable_steps(costs: Costs, seconds: float, most_pieces: int | str, has_gpu: bool, size: float) -> int:
    """Return the steps that fit the time and that the table can use, or 0 if too few fit to be of use."""
    least = costs.contrastive(0, most_pieces, has_gpu, size)
    per_step = costs.contrastive(1, most_pieces, has_gpu, size) - least
    steps = min(int((seconds - least) / per_step), useful_steps(costs.sizes))
    return steps if steps >= FEWEST_STEPS else 0


def useful_steps(sizes: Sizes) -> int:
    """Return the most steps that the table can use."""
    steps = MOST_EPOCHS * _learned(sizes) // TEXTS_IN_BATCH
    return min(max(steps, FEWEST_STEPS), MOST_STEPS)


def _learned(sizes: Sizes) -> int:
    return sizes.labelled - sizes.test
