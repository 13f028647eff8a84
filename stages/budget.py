from docstrata.steps import budget
from stages.context import stage

if __name__ == "__main__":
    with stage() as work:
        budget.run(work)
