#!/bin/sh
# Rebuilds bench/modules from the workloads and the further programs. The modules are committed, so this is needed
# only after a change of toolchain. On Debian:
#   apt install clang-19 lld-19 wasi-libc libclang-rt-19-dev-wasm32 rustc libstd-rust-dev-wasm32 lld-14
set -eu
cd "$(dirname "$0")"

if command -v wasm-opt >/dev/null; then
	echo "build.sh: take wasm-opt off the PATH; clang would run it and change the modules" >&2
	exit 1
fi

compile() {
	source=$1
	shift
	clang-19 --target=wasm32-wasi -std=c11 -O2 -ffp-contract=off -Wl,--strip-debug "$@" \
		"$source" -o "modules/$(basename "$source" .c).wasm"
}

mkdir -p modules
for source in workloads/*/*.c further/c/*.c; do
	compile "$source"
done
for source in further/simd/*.c; do
	compile "$source" -msimd128
done
# Debian's rustc has the Wasm target, and rustup's may come first on the PATH.
for source in further/rust/*.rs; do
	/usr/bin/rustc -O --edition 2021 --target wasm32-wasi -C lto -C link-arg=--strip-debug \
		"$source" -o "modules/$(basename "$source" .rs).wasm"
done
chmod -x modules/*.wasm
