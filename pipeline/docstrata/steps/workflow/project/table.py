"""Print a project's runs as one table: the scores to choose by, and the settings that differ."""

import hashlib
import json
import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from docstrata.config.keys import DECLARATIONS, IGNORED_BY_LINEAR, NETWORK_KEYS
from docstrata.steps.workflow.project.experiments import FINISHED, Run
from docstrata.steps.workflow.project.revisions import SHORT_HASH
from docstrata.targets.evaluation.metrics import METRICS, Metric, show_number
from docstrata.targets.evaluation.summary import format_table

_HASH = "sha256."  # a plan has the hash of each file that a setting names, under this prefix
# The keys that start so decide which rows are scored, and against what.
_KEYS_OF_ROWS = (
    *(
        f"data.{name}"
        for name in ("name", "path", "sheet", "label", "target", "sample", "seed", "split", "group")
    ),
    f"{_HASH}data.path",
    "split.",
)
_UNKNOWN = "?"
_UNUSED = "-"
_NOTE_WIDTH = 100  # characters


def ranked(runs: Sequence[Run]) -> list[Run]:
    """Put the best run first. Runs of each metric stay together, and those with no score come last."""
    return sorted(runs, key=_ranking(runs))


def format_runs(runs: Sequence[Run], wide: bool = False) -> str:
    """Lay out the table and its notes. `wide` adds the other scores, and the settings that nobody set."""
    runs = ranked(runs)
    differing = _differing_keys(runs)
    shown = [key for key in differing if wide or _is_a_choice(key, runs)]
    columns = {"experiment": [run.name for run in runs]}
    if any(run.state != FINISHED for run in runs):
        columns["state"] = [run.state for run in runs]
    columns |= _score_columns(runs, wide)
    if _differ(run.members for run in runs if run.members):
        columns["members"] = ["+".join(run.members) for run in runs]
    if _differ(run.code for run in runs if run.code):
        columns["code"] = [(run.code or "")[:SHORT_HASH] for run in runs]
    for key in shown:
        columns[key] = [_setting_cell(run, key) for run in runs]
    table = format_table(list(columns), list(zip(*columns.values(), strict=True)))
    notes = _notes(runs, differing, shown)
    return "\n\n".join([table, *(textwrap.fill(note, _NOTE_WIDTH, break_on_hyphens=False) for note in notes)])


def _ranking(runs: Sequence[Run]) -> Callable[[Run], tuple[float, ...]]:
    """Return the key that sorts these runs, by the score that all of them share."""
    prefix = "held_out" if _hold_out_alike(runs) else "validation"
    metrics = _metrics(runs)

    def rank(run: Run) -> tuple[float, ...]:
        for position, metric in enumerate(metrics):
            score = run.scores.get(f"{prefix}_{metric.key}")
            if score is not None:
                loss = run.scores.get("held_out_loss", 0) if prefix == "held_out" else 0
                return position, -score if metric.higher_is_better else score, loss
        return (len(metrics),)

    return rank


def _metrics(runs: Sequence[Run]) -> list[Metric]:
    """A run has one validation score, which is named after its target's metric."""
    names = (name for run in runs for name in run.scores if name.startswith("validation_"))
    keys = dict.fromkeys(name.removeprefix("validation_") for name in names)
    return [METRICS.get(key, Metric(key, key, is_share=False)) for key in keys]


def _hold_out_alike(runs: Sequence[Run]) -> bool:
    """A network or a baseline holds out only the validation rows, and other models hold out more."""
    counts = {run.scores.get("held_out_documents") for run in runs if _metrics([run])}
    return len(counts) <= 1 and None not in counts


def _score_columns(runs: Sequence[Run], wide: bool) -> dict[str, list[str]]:
    def cells(name: str, show: Any) -> list[str]:
        return [show(run.scores[name]) if name in run.scores else "" for run in runs]

    def of_each_metric(part: str, prefix: str) -> dict[str, list[str]]:
        metrics = _metrics(runs)
        return {f"{part} {metric.title}": cells(prefix + metric.key, metric.show) for metric in metrics}

    columns: dict[str, list[str]] = {}
    if not _hold_out_alike(runs):
        columns |= of_each_metric("validation", "validation_")
    if wide or _hold_out_alike(runs):
        columns |= of_each_metric("held-out", "held_out_")
        columns["loss"] = cells("held_out_loss", show_number)
        columns["rows"] = cells("held_out_documents", "{:,}".format)
    if wide:
        columns |= of_each_metric("test", "")
    return {title: column for title, column in columns.items() if any(column)}


def _differing_keys(runs: Sequence[Run]) -> list[str]:
    """List the keys whose values differ. Of a run with no record, only what it asked for is known."""
    keys = dict.fromkeys([*DECLARATIONS, *(key for run in runs for key in run.resolved | run.asked)])
    differing = []
    for key in keys:
        if key.removeprefix(_HASH) in differing:  # another path says as much as another hash
            continue
        used = [run.resolved.get(key) for run in runs if run.resolved and _uses(run, key)]
        is_asked = len(used) < len(runs) and _differ(run.asked.get(key) for run in runs)
        if is_asked or _differ(used):
            differing.append(key)
    return differing


def _uses(run: Run, key: str) -> bool:
    """Tell whether the run's model has a member that reads the key, or the key was set all the same."""
    if key in run.asked or not run.members:
        return True
    if "linear" in run.members:
        return key not in IGNORED_BY_LINEAR
    return "network" in run.members or key not in NETWORK_KEYS


def _is_a_choice(key: str, runs: Sequence[Run]) -> bool:
    """The other keys follow from a preset or the budget."""
    return key.startswith(_HASH) or _differ(run.asked.get(key) for run in runs)


def _differ(values: Iterable[Any]) -> bool:
    values = list(values)
    return any(value != values[0] for value in values)


def _setting_cell(run: Run, key: str) -> str:
    if not run.resolved and key not in run.asked:
        return _UNKNOWN
    if not _uses(run, key):
        return _UNUSED
    value = (run.resolved or run.asked).get(key)
    if key.startswith(_HASH) and value is not None:
        if isinstance(value, list):
            value = hashlib.sha256("".join(value).encode()).hexdigest()
        return value[:SHORT_HASH]
    if isinstance(value, str) and value.isprintable():
        return value
    return json.dumps(value, ensure_ascii=False)


def _notes(runs: Sequence[Run], differing: list[str], shown: list[str]) -> list[str]:
    notes = []
    if len(runs) > 1 and not _hold_out_alike(runs):
        notes.append("The runs held out different rows, so they are ranked on the validation rows alone.")
    rank = _ranking(runs)
    leaders = [run.name for run in runs if _metrics([run]) and rank(run) == rank(runs[0])]
    if len(leaders) > 1:
        notes.append(f"These are tied for the lead: {', '.join(leaders)}.")

    finished = [run for run in runs if run.scores]
    if any(key.startswith(_KEYS_OF_ROWS) for key in _differing_keys(finished)):
        notes.append("The data or its split differs, so the scores may be of different rows.")
    if any(run.state == FINISHED and not _metrics([run]) for run in runs):
        notes.append("A run with too few labels to hold any out has no score.")
    cells = {_setting_cell(run, key) for run in runs for key in shown}
    if _UNKNOWN in cells:
        notes.append(f"{_UNKNOWN} is a value that the run has not recorded.")
    if _UNUSED in cells:
        notes.append(f"A setting is {_UNUSED} where no member of the model reads it.")
    hidden = [key for key in differing if key not in shown]
    if hidden:
        notes.append(f"By the presets or the budget, these differ too (--wide): {', '.join(hidden)}.")
    return notes
