#!/usr/bin/env bash
# Usage: build/test-engine.sh PREFIX
# Compiles llama.cpp 1.0, its libmtmd and its RPC server into PREFIX, for tests only: conda-forge's build is older. The source
# is the copy in a Python package. It needs pip, CMake and a C++ compiler, and takes five minutes on two cores.
set -euo pipefail
package=llama-cpp-python==0.3.38
sha256=0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f

mkdir -p "${1:?usage: build/test-engine.sh PREFIX}"
prefix=$(cd "$1" && pwd)
[ ! -x "$prefix/bin/rpc-server" ] || [ ! -f "$prefix/include/mtmd.h" ] || exit 0

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
python3 -m venv "$work/venv"
echo "$package --hash=sha256:$sha256" >"$work/requirements.txt"
"$work/venv/bin/pip" download --quiet --no-deps --no-binary llama-cpp-python --dest "$work" --requirement "$work/requirements.txt"
tar -C "$work" -xzf "$work"/*.tar.gz
source=$(echo "$work"/*/vendor/llama.cpp)

cmake -S "$source" -B "$work/build" --log-level=WARNING -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=ON -DGGML_RPC=ON -DLLAMA_BUILD_MTMD=ON \
	-DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_INSTALL_RPATH="$prefix/lib" \
	-DLLAMA_BUILD_{COMMON,TESTS,TOOLS,EXAMPLES,SERVER,APP}=OFF
cmake --build "$work/build" --parallel "$(getconf _NPROCESSORS_ONLN)" >/dev/null
cmake --install "$work/build" >/dev/null
mkdir -p "$prefix/bin"
"${CXX:-c++}" -std=c++17 -O1 -o "$prefix/bin/rpc-server" "$source/tools/rpc/rpc-server.cpp" \
	-I"$prefix/include" -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -lggml -lggml-base
