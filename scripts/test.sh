#!/usr/bin/env bash
# Install into .venv and run the tests, in two processes. Arguments go to pytest: -n 0 makes it one.
source "$(dirname "$0")/common.sh"

need_java
need_chromium
use_venv "$NEWEST" test
pytest -n 2 --dist loadgroup "$@"
