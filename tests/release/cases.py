"""What was run under release 0.1.0 to make the files in stored/, and is run again to compare with them.

Those files are a promise to users, so they are never made again. Commit d89807c has their recorder.
"""

from pathlib import Path

from docstrata.config.resolve import resolve
from docstrata.steps.workflow.cache import StepCache
from docstrata.steps.workflow.runner import open_runner
from docstrata.system.storage import read_json
from tests.corpora import reviews, write_csv

STORED = Path(__file__).with_name("stored")
SMALL_PARSER = Path(__file__).parents[1] / "format_2/strata/parser.safetensors"
NEW_TEXTS = ["The soup was superb, although it rained.", "The waiter was rude. We left.", "xyzzy", ""]
TINY = {"embed.source": "random", "embed.width": 8, "embed.threads": 1, "model.hidden": 6, "model.filters": 4}


def three_classes(count):
    texts, labels = reviews(count)
    return texts, [
        "soup" if "soup was" in text or "room was" in text else label
        for text, label in zip(texts, labels, strict=True)
    ]


def seeded_losses(folder, chosen):
    """Training and validation loss after each of three epochs of two steps, then the calibrated loss."""
    rows = zip(*three_classes(36), ["train"] * 24 + ["validation"] * 12, strict=True)
    table = write_csv(folder / "reviews.csv", ["text", "label", "part"], rows)
    data = {"data.name": "file", "data.path": str(table), "data.split": "part", "split.test": 0}
    steps = {"train.epochs": 3, "train.batch_size": 12, "train.lr": 0.02}
    with open_runner(resolve(data | TINY | steps | chosen), StepCache(folder / "cache")) as runner:
        runner.run("train")
        history = read_json(runner.work.data / "history.json")
    curve = [epoch[name] for epoch in history["epochs"] for name in ("train_loss", "validation_loss")]
    return [*curve, history["validation"]["loss"]]


def command_flags():
    """Each command's options, by their spellings, and the number of its arguments."""
    from typer.main import get_command

    from docstrata.cli import app

    return {
        name: {
            "arguments": sum(each.param_type_name == "argument" for each in command.params),
            "options": sorted(flag for each in command.params for flag in each.opts if flag.startswith("-")),
        }
        for name, command in get_command(app).commands.items()
    }
