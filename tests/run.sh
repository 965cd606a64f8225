#!/usr/bin/env bash
# Makes the environment, then runs shellcheck, ruff, mypy and pytest. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
source utils/environment.sh
make_environment test
activate ""

if ! command -v shellcheck >/dev/null; then
  ((EUID == 0)) || { echo "Install shellcheck, for example with apt-get." >&2; exit 1; }
  apt-get update -qq && apt-get install -y -qq shellcheck >/dev/null
fi

# SC2154: the recipes' `option` sets variables by name.
shellcheck --exclude=SC2154 --external-sources --source-path=SCRIPTDIR .ci/run egs/*/*.sh utils/*.sh tests/run.sh tests/bench/run.sh
ruff check .
ruff format --check .
# Each recipe's local/ is a namespace of its own.
mypy steps/jfakit steps/*.py utils/*.py local/*.py local/*/*.py
for folder in egs/*/local; do
  ! compgen -G "$folder/*.py" >/dev/null || mypy "$folder"
done
pytest -q -n 2 --dist loadfile "$@"
