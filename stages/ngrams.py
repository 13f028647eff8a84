from docstrata.steps import ngrams
from stages.context import stage

if __name__ == "__main__":
    with stage() as work:
        ngrams.run(work)
