# Sourced by each check. Results are kept in dist/checks/; everything else is removed at the end.
set -euo pipefail
checks=$(dirname "$(readlink -f "$0")")
project=$(readlink -f "$checks/../..")
dist=$(readlink -f "${1:-$project/dist}")
results=$dist/checks/$(basename "$0" .sh)
recording=${ISOLINE_DATA:?set ISOLINE_DATA to the directory of data sets}/edb/e0103
scratch=$(mktemp -d)
trap 'rm -rf --one-file-system "$scratch"' EXIT
rm -rf "$results"
mkdir -p "$results"
export ISOLINE_WORKSPACE=$scratch/workspace

print_step() { printf '\n== %s\n' "$*"; }
fail() { echo "FAILED: $*" >&2; exit 1; }
