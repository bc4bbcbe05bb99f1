#!/usr/bin/env bash
# Runs every test of both modules with the race detector, then names the suites
# that could not run here. Arguments go to `go test`.
set -uo pipefail
cd "$(dirname "$0")/../.." || exit

TEST_SKIPPED_FILE=$(mktemp)
export TEST_SKIPPED_FILE
trap 'rm -f "$TEST_SKIPPED_FILE"' EXIT

# `make lint` does the vetting.
flags=(-race -vet=off "$@")
status=0
go test "${flags[@]}" ./... || status=1

cd test || exit
# Go's cache of results cannot see the binary that these suites drive.
flags=(-count=1 -timeout=15m "${flags[@]}")
read -rd '' -a suites < <(go list ./... | grep -v '/soak$')
go test "${flags[@]}" "${suites[@]}" || status=1
# Its load generator needs the machine to itself to keep its rate.
go test "${flags[@]}" ./soak || status=1

if [[ -s $TEST_SKIPPED_FILE ]]; then
  printf '\nThese could not run on this machine:\n'
  sed 's/^/  /' "$TEST_SKIPPED_FILE"
fi
exit "$status"
