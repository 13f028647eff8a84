"""The `train` stage. It is a module of its own, so that torchrun and further nodes can start it."""

import os
import shlex

from stages.context import stage


def main() -> None:
    """Train while logging to MLflow, under torchrun if DOCSTRATA_TORCHRUN gives its arguments."""
    # The variable is removed, so that the processes that torchrun starts do not start it again.
    torchrun_arguments = shlex.split(os.environ.pop("DOCSTRATA_TORCHRUN", ""))
    if torchrun_arguments:
        from torch.distributed.run import main as torchrun

        torchrun([*torchrun_arguments, "-m", "stages.train"])
        return
    with stage("train") as work:
        from docstrata.steps import train
        from docstrata.steps.workflow.tracking import live_run

        with live_run(work) as on_epoch:
            train.run(work, on_epoch)


if __name__ == "__main__":
    main()
