#!/usr/bin/env bash
# Run the edge's tests on emulated aarch64, then compare its decisions on PHOTOS with this machine's.
#
#   tests/benchmarks/arm.sh PHOTOS...
#
# Needs Debian or Ubuntu with qemu-user-static, and `python` with spanwatch[cloud]. It changes nothing outside
# $ARM_ROOT, which is kept for the next run. $ARM_CPU is cortex-a72 (Raspberry Pi 4) or cortex-a76 (Pi 5).
set -euo pipefail
source="$(cd "$(dirname "$0")/../.." && pwd)"
root="${ARM_ROOT:-$HOME/.cache/spanwatch-arm64}"

if [ ! -e "$root/system-ready" ]; then
    mkdir -p "$root"/apt/{lists,archives}/partial
    : >"$root/apt/status"
    apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1
        -o "Dir::State=$root/apt" -o "Dir::State::status=$root/apt/status" -o "Dir::Cache=$root/apt")
    "${apt[@]}" update
    "${apt[@]}" install -y --download-only --no-install-recommends python3 libstdc++6
    for package in "$root"/apt/archives/*.deb; do dpkg -x "$package" "$root"; done
    touch "$root/system-ready"
fi
# ONNX Runtime crashes on the host's own /proc/cpuinfo. The emulator looks for every path under $root first.
cpu="${ARM_CPU:-cortex-a72}"
part="$([ "$cpu" = cortex-a76 ] && echo 0xd0b || echo 0xd08)"
mkdir -p "$root/proc"
for number in $(seq 0 $(($(nproc --all) - 1))); do
    printf 'processor\t: %s\nFeatures\t: fp asimd\nCPU implementer\t: 0x41\nCPU architecture: 8\n' "$number"
    printf 'CPU variant\t: 0x0\nCPU part\t: %s\nCPU revision\t: 3\n\n' "$part"
done >"$root/proc/cpuinfo"

arm_python() {
    PYTHONHOME="$root/usr" PYTHONPATH="$root/site:$source" \
        qemu-aarch64-static -cpu "$cpu" -L "$root" "$root/usr/bin/python3" -P "$@"
}

rm -rf "$root/site"
python -m pip wheel --quiet --no-deps --wheel-dir "$root/wheel" "$source"
python -m pip install --quiet --target "$root/site" --only-binary=:all: \
    --python-version "$(arm_python -c 'import platform; print(platform.python_version())')" \
    --platform=manylinux{2014,_2_17,_2_26,_2_27,_2_28}_aarch64 "$root"/wheel/*.whl pytest hypothesis

arm_python -m pytest -q "$source/tests/shared" "$source/tests/edge"
arm_python -m tests.benchmarks.processors sign "$root/signatures.npz" "$@"
PYTHONPATH="$source" python -m tests.benchmarks.processors compare "$root/signatures.npz" "$@"
