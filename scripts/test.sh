#!/usr/bin/env bash
# Install into .venv and run the tests. Arguments go to pytest.
source "$(dirname "$0")/common.sh"

need_java
need_chromium
use_venv "$NEWEST" test
pytest "$@"
