#!/usr/bin/env bash
# The tests of the engine and of the yardsticks, on the newest Python that PettingZoo supports.
# Usage: .ci/check_newest.sh FOLDER. If that Python is not installed, micromamba fetches it.
set -euo pipefail
cd "$(dirname "$0")/.."
version=3.14 folder=${1:?name a folder}
if "python$version" -V >/dev/null 2>&1; then
  "python$version" -m venv "$folder"
else
  micromamba create -q -y -p "$folder" -c conda-forge "python=$version" pip >/dev/null
fi
"$folder/bin/python" -m pip install -q --no-compile ".[render]" hypothesis pytest pytest-xdist
"$folder/bin/pytest" -q -n0 -p no:cacheprovider tests/test_katan_env/{engine/rules,encoding,batch} \
  tests/test_katan_env/{test_game.py,envs/test_aec.py} tests/test_agents/players/test_yardsticks.py
