from docstrata.steps import vocab
from stages.context import stage

if __name__ == "__main__":
    with stage() as work:
        vocab.run(work)
