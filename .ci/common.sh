# shellcheck shell=bash
# Moves into a scratch copy of the checkout, so that no earlier build is reused and none is left.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/source"
cd "$(dirname "${BASH_SOURCE[0]}")/.."
git ls-files -z --cached --others --exclude-standard |
    tar --create --null --files-from - --ignore-failed-read |
    tar --extract --directory "$scratch/source"
cd "$scratch/source"

export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_PROGRESS_BAR=off

# Usage: enter_new_environment PYTHON
enter_new_environment() {
    local environment
    environment=$(mktemp -d -p "$scratch")
    "$1" -m venv "$environment"
    PATH="$environment/bin:$PATH"
}
