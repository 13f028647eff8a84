from docstrata.steps.workflow.tracking import try_to_complete_run
from docstrata.system.storage import read_json
from docstrata.targets.evaluation.summary import format_scores, scores_from_json
from stages.context import stage

if __name__ == "__main__":
    with stage() as work:
        run = try_to_complete_run(work)
        print(f"\n{format_scores(scores_from_json(read_json(work.metrics / 'scores.json')))}\n")
        logged = f" `docstrata ui` shows this as MLflow run {run}." if run else ""
        print(f"The report is data/report.html.{logged}")
