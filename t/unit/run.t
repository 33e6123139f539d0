#!/bin/sh
# The Check unit tests. They print TAP themselves.
exec "${STAGEHAND_BUILD:-$(dirname "$0")/../../build}/t/unit/unit-tests"
