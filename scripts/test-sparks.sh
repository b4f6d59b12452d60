#!/usr/bin/env bash
# Run the tests that use Spark on the given versions, or on all, each in a venv of its own.
#   scripts/test-sparks.sh [VERSION...] [PYTEST_OPTION...]
source "$(dirname "$0")/common.sh"

versions=()
while [[ $# -gt 0 && $1 != -* ]]; do
    [[ " ${SPARKS[*]} " == *" $1 "* ]] || { echo "Spark $1 is not one of: ${SPARKS[*]}" >&2; exit 2; }
    versions+=("$1")
    shift
done
((${#versions[@]})) || versions=("${SPARKS[@]}")

need_java
need_chromium
failed=""
for version in "${versions[@]}"; do
    use_venv "$version" test
    echo "Spark $version"
    # The viewer needs a Spark only to make its reports, and Spark 3 rewrites their BETWEEN.
    pytest -m spark --ignore tests/viewer "$@" || failed+=" $version"
done
[[ -z $failed ]] || { echo "Failed on Spark$failed" >&2; exit 1; }
