# make study STUDY=strata
stages:
  cell:
    foreach: ${cells}
    do:
      wdir: ../..
      cmd: python -m studies.cell strata ${key}
      # params.yaml is a file here, or each cell would add columns to `dvc exp show`.
      # An unchanged cell takes its steps from the step cache.
      deps:
        - pipeline/docstrata
        - studies/cell.py
        - studies/declaration.py
        - studies/strata/params.yaml
      outs:
        # A cell that cannot run keeps its committed result.
        - studies/strata/results/${key}.json: { cache: false, persist: true }
