name: Reproduce

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: reproduce-${{ github.ref }}
  cancel-in-progress: true

jobs:
  reproduce:
    # A fork's code never runs on our own machine.
    if: github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, gpu]
    timeout-minutes: 60
    outputs:
      diff: ${{ steps.diff.outputs.table }}
    steps:
      # This also deletes ignored files, so no environment or DVC cache is left from the last run.
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: make test-gpu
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
        id: diff
        if: ${{ !cancelled() && hashFiles('metrics-diff.md') != '' }}
        run: |
          cat metrics-diff.md >> "$GITHUB_STEP_SUMMARY"
          { echo 'table<<END_OF_TABLE'; cat metrics-diff.md; echo END_OF_TABLE; } >> "$GITHUB_OUTPUT"

  comment:
    needs: reproduce
    if: ${{ !cancelled() && github.event_name == 'pull_request' && needs.reproduce.outputs.diff != '' }}
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
    steps:
      - run: gh pr comment "$PULL_REQUEST" --body "$DIFF"
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.html_url }}
          DIFF: ${{ needs.reproduce.outputs.diff }}
