from docstrata.steps import embed
from stages.context import stage

if __name__ == "__main__":
    with stage() as work:
        embed.run(work)
