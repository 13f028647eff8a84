from docstrata.steps import baseline
from stages.context import stage

if __name__ == "__main__":
    with stage() as work:
        baseline.run(work)
