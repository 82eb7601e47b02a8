#!/usr/bin/env bash
# The pinned games and a champion's decisions on arm64 Linux, emulated by qemu-user.
# Usage: .ci/check_arm.sh FOLDER. It needs Debian, and unpacks all that it needs into FOLDER.
set -euo pipefail
clone=$(realpath "$(dirname "$0")/..")
mkdir -p "${1:?name a folder}"/{apt/lists/partial,apt/archives/partial,system,qemu,source,libraries}
cd "$1"

# apt gets lists and a status of its own, so that the machine's stay as they are.
: >apt/status
apt_for() {
  apt-get -qq -o APT::Architecture="$1" -o APT::Architectures="$1" -o APT::Sandbox::User=root \
    -o Dir::State::Lists="$PWD/apt/lists" -o Dir::State::status="$PWD/apt/status" \
    -o Dir::Cache="$PWD/apt" "${@:2}"
}
apt_for arm64 update
apt_for arm64 install -y --download-only --no-install-recommends python3 libstdc++6 libgomp1
for package in apt/archives/*.deb; do dpkg-deb -x "$package" system; done
host=$(dpkg --print-architecture)
apt_for "$host" update
apt_for "$host" download qemu-user-static
dpkg-deb -x qemu-user-static_*.deb qemu

# pip builds in the folder that it is given, and another check may be building in the clone.
tar -cC "$clone" --exclude=__pycache__ pyproject.toml README.md LICENSE katan_env agents | tar -xC source
python=$(basename "$(readlink system/usr/bin/python3)")
python3 -m pip install -q --no-compile --target libraries --only-binary :all: \
  --python-version "${python#python}" --platform manylinux_2_28_aarch64 \
  --platform manylinux_2_27_aarch64 --platform manylinux2014_aarch64 \
  "$(python3 -m pip wheel -q --no-deps -w wheel ./source && echo wheel/*.whl)" pytest pytest-xdist
# Byte code is the same on any CPU, and making it under emulation takes minutes.
python3 -m compileall -qq "system/usr/lib/$python" libraries || true

export PYTHONHOME="$PWD/system/usr" PYTHONPATH="$PWD/libraries" NUMBA_CACHE_DIR="$PWD/compiled"
unset OPENBLAS_CORETYPE  # it would name an x86 core
arm=(qemu/usr/bin/qemu-aarch64-static -cpu neoverse-n1 -L system "system/usr/bin/$python")
test "$("${arm[@]}" -c 'import platform; print(platform.machine())')" = aarch64
# Compiling is slow here, so these are the tests that need fewest kernels.
"${arm[@]}" -m pytest -q -n0 -p no:cacheprovider "$clone/tests/test_agents/players/test_yardsticks.py" \
  -k "champion-2 and (clear_decisions or forecasts)"
