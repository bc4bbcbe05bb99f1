#!/usr/bin/env bash
# Runs every test of both modules with the race detector, then names the suites
# that could not run here. Arguments go to `go test`.
set -uo pipefail
cd "$(dirname "$0")/../.." || exit

TEST_SKIPPED_FILE=$(mktemp)
export TEST_SKIPPED_FILE
trap 'rm -f "$TEST_SKIPPED_FILE"' EXIT

status=0
go test -race "$@" ./... || status=1
# Go's cache of results cannot see the binary that these suites drive.
go -C test test -race -count=1 -timeout=15m "$@" ./... || status=1

if [[ -s $TEST_SKIPPED_FILE ]]; then
  printf '\nThese could not run on this machine:\n'
  sed 's/^/  /' "$TEST_SKIPPED_FILE"
fi
exit "$status"
