# make study STUDY=han
stages:
  cell:
    foreach: ${cells}
    do:
      wdir: ../..
      cmd: python -m studies.cell han ${key}
      # params.yaml is a file here, or each cell would add columns to `dvc exp show`.
      # An unchanged cell takes its steps from the step cache.
      deps:
        - pipeline/docstrata
        - studies/cell.py
        - studies/declaration.py
        - studies/han/params.yaml
      outs:
        # A cell that cannot run keeps its committed result.
        - studies/han/results/${key}.json: { cache: false, persist: true }
