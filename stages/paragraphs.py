from docstrata.steps import paragraphs
from stages.context import stage

if __name__ == "__main__":
    with stage() as work:
        paragraphs.run(work)
