#!/usr/bin/env bash
# Makes the environment, then runs ruff, mypy and pytest. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
source utils/environment.sh
make_environment test
activate

ruff check .
ruff format --check .
# Each recipe's local/ is a namespace of its own.
mypy steps/jfakit steps/*.py utils/*.py local/*.py local/systems/*.py
for folder in egs/*/local; do
  ! compgen -G "$folder/*.py" >/dev/null || mypy "$folder"
done
pytest -q -n 2 --dist loadfile "$@"
