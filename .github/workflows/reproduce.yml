name: Reproduce

# No pull request may trigger this: a fork's copy of this file would run, on our own machine. A fork can
# still add a workflow of its own, which only the repository setting in docs/architecture.md prevents.
on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: reproduce-${{ github.ref }}
  cancel-in-progress: true

jobs:
  reproduce:
    runs-on: [self-hosted, gpu]
    timeout-minutes: 60
    steps:
      # This also deletes ignored files, so no environment or DVC cache is left from the last run.
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: make test-gpu
      - name: Show the GPU's results
        if: ${{ !cancelled() }}
        run: cat studies/gpu/README.md >> "$GITHUB_STEP_SUMMARY"
      - run: make check-metrics 2>&1 | tee reproduce.log
        shell: bash # which sets pipefail
        env:
          DOCSTRATA_DEVICE: cuda
      # A fall-back gives the right scores, so only the log shows it.
      - name: Refuse a fall-back
        run: |
          grep 'training on cuda.* by the triton path' reproduce.log
          if grep -E 'slower (reference path|eager steps)' reproduce.log; then exit 1; fi
      - name: Show the difference
        if: ${{ !cancelled() && hashFiles('metrics-diff.md') != '' }}
        run: cat metrics-diff.md >> "$GITHUB_STEP_SUMMARY"
