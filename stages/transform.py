from docstrata.steps import transform
from stages.context import stage

if __name__ == "__main__":
    with stage("transform") as work:
        transform.run(work)
