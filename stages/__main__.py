"""Run the stage that the command line names. Most stages call `run` in the step of the same name."""

import sys
from importlib import import_module
from importlib.util import find_spec

from docstrata.config.workspace import Workspace
from stages import train
from stages.clock import mark_start
from stages.context import stage

# These keep their finished shards, so that a stopped run can go on.
RESUMABLE = ("tokenize", "encode", "parse", "transform")


def main(name: str) -> None:
    """Run one stage, and import only the code that it needs."""
    if name == "train":
        train.main()
        return
    with stage(name if name in RESUMABLE else None) as work:
        if name == "plan":
            _plan(work)
        elif name == "report":
            _report(work)
        else:
            import_module(f"docstrata.steps.{name}").run(work)


def _plan(work: Workspace) -> None:
    from docstrata.config.resolve import read_params, resolve
    from docstrata.steps import plan

    mark_start()
    work.remove_scratch()
    plan.run(work, resolve(read_params(work.root / "params.yaml")))


def _report(work: Workspace) -> None:
    from docstrata.stack.shortcuts.findings import Findings
    from docstrata.steps.workflow.project.record import write_record
    from docstrata.steps.workflow.tracking import try_to_complete_run
    from docstrata.system.storage import read_json
    from docstrata.targets.evaluation.summary import (
        WITHOUT_SCORES,
        format_scores,
        majority_notice,
        scores_from_json,
    )

    write_record(work)
    run = try_to_complete_run(work)
    scores = scores_from_json(read_json(work.metrics / "scores.json"))
    logged = f" `docstrata ui` shows this as MLflow run {run}." if run else ""
    if not scores:
        print(f"\n{WITHOUT_SCORES}\n\nThe model is in data/model.{logged}")
        return
    print(f"\n{format_scores(scores)}\n")
    print(f"The report is data/report.html, and data/mistakes.html quotes the mistakes.{logged}")
    notice = majority_notice(scores)
    if notice:
        print(notice)
    findings = Findings.read(work)
    if findings.shortcuts:
        print(findings.warning(f"this under `data:` in params.yaml: {findings.setting}"))


def _is_stage(name: str) -> bool:
    return name == "report" or (name.isidentifier() and find_spec(f"docstrata.steps.{name}") is not None)


if __name__ == "__main__":
    if len(sys.argv) != 2 or not _is_stage(sys.argv[1]):
        sys.exit("error: name one stage of dvc.yaml, as in python -m stages tokenize")
    main(sys.argv[1])
