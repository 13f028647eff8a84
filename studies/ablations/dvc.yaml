# make study STUDY=ablations
stages:
  cell:
    foreach: ${cells}
    do:
      wdir: ../..
      cmd: python -m studies.cell ablations ${key}
      # params.yaml is a file here, or each cell would add columns to `dvc exp show`.
      # An unchanged cell takes its steps from the step cache.
      deps:
        - pipeline/docstrata
        - studies/cell.py
        - studies/declaration.py
        - studies/ablations/params.yaml
      outs:
        # A cell that cannot run keeps its committed result.
        - studies/ablations/results/${key}.json: { cache: false, persist: true }
