#!/bin/sh
# The Check unit tests. They print TAP themselves.
export STAGEHAND_VECTORS="${0%/*}/../vectors.tsv"
exec "${STAGEHAND_BUILD:-$(dirname "$0")/../../build}/t/unit/unit-tests"
