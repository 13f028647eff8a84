name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - name: Install torch without CUDA
        run: |
          python -m venv .venv
          .venv/bin/pip install --constraint constraints.txt --no-deps --index-url https://download.pytorch.org/whl/cpu torch
      - run: make test test-system
