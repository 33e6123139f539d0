#!/bin/bash
exec "$(dirname "$0")/run-busted" lua5.1 "$@"
