"""What the cascade gains and costs on a finished run's test documents: python -m studies.cascade"""

import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import typer

import docstrata
from docstrata.api.bulk import predict_stream
from docstrata.system.console import command_line
from docstrata.system.runtime import reuse_freed_memory
from docstrata.system.storage import SHARD_ROWS, read_table
from studies.at_work.rows import drawn, texts
from studies.tables import markdown

PRECISION, STRANGERS, STRANGERS_EACH = 0.95, ("newsgroups", "ohsumed", "issues", "reuters"), 50


def main(data: Path = Path("data")) -> None:
    """Each side has a model of its own, and they take turns, so that a machine's drift falls on both."""
    reuse_freed_memory()
    documents = read_table(data / "documents.parquet")
    test = documents.filter(pc.is_in(documents["id"], read_table(data / "predictions.parquet")["id"]))
    strangers = [text for corpus in STRANGERS for text in texts(drawn(corpus)[1][:STRANGERS_EACH])]
    models = {"On": docstrata.load(data / "model"), "Off": docstrata.load(data / "model", cascade=False)}
    flagged = {
        name: np.mean(model.familiarity(strangers) < 0) for name, model in models.items()
    }  # and warms up
    seconds, tables = dict.fromkeys(models, 0.0), {name: list[pa.Table]() for name in models}
    for first in range(0, len(test), SHARD_ROWS):
        for name, model in models.items():
            start = time.process_time()
            tables[name] += [
                each for _, each in predict_stream(model, [test.slice(first, SHARD_ROWS)], PRECISION)
            ]
            seconds[name] += time.process_time() - start
    rows, cells = [], test["label"].to_pylist()
    for name, model in models.items():
        predictions, stack = pa.concat_tables(tables[name]), model.model
        promised = stack.claims(predictions, cells).outcome(stack.promise.threshold(PRECISION))
        accuracy = stack.target.score(cells, stack.target.answered(predictions)).score
        calibration = stack.target.calibration_figures(predictions, cells)
        rows.append(
            {
                "Cascade": name,
                "Documents a CPU second": f"{len(test) / seconds[name]:,.0f}",
                "Accuracy": f"{100 * accuracy:.2f}",
                "Calibration error": f"{calibration['calibration_error']:.3f}",
                f"Promised {PRECISION:.0%}": f"{promised['precision']:.1%} at {promised['coverage']:.0%}",
                "Strangers flagged": f"{flagged[name]:.0%}",
            }
        )
    print(markdown(rows), f"\n\nThe cascade is {seconds['Off'] / seconds['On']:.1f} times as fast.")
    for each in models["On"].description.cascade:
        print(f"Of the held-out documents, {each.share:.0%} leave after {' and '.join(each.members)}.")


if __name__ == "__main__":
    with command_line():
        typer.run(main)
