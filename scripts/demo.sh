#!/usr/bin/env bash
# Install into .venv and run the example pipeline, which prints the report to open.
source "$(dirname "$0")/common.sh"

need_java
use_venv "$NEWEST"
python examples/pipeline/run.py "$@"
