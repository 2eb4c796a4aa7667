#!/bin/sh
# Rebuilds bench/modules from the C workloads. The modules are committed, so this is needed only after a
# change of toolchain. On Debian: apt install clang-19 lld-19 wasi-libc libclang-rt-19-dev-wasm32
set -eu
cd "$(dirname "$0")"

if command -v wasm-opt >/dev/null; then
	echo "build.sh: take wasm-opt off the PATH; clang would run it and change the modules" >&2
	exit 1
fi

mkdir -p modules
for source in workloads/*/*.c; do
	clang-19 --target=wasm32-wasi -std=c11 -O2 -ffp-contract=off -Wl,--strip-debug \
		"$source" -o "modules/$(basename "$source" .c).wasm"
done
chmod -x modules/*.wasm
