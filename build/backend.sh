#!/bin/sh
# Builds one loadable back end from the sources of the pinned engine module, and copies it into DIR.
#
#   build/backend.sh cpu|cuda|vulkan DIR
#
#   CPU_VARIANTS        the CPU variants to build, such as "haswell icelake" (default: see cpu_variants)
#   CUDA_ARCHITECTURES  CMake's list, such as "86" or "80-virtual;89-real" (default: see cuda-architectures.sh)
#   CUDACXX             nvcc, where it is not on PATH
#   VULKAN_SDK          the prefix of the Vulkan headers (default: /usr)
#   ENGINE_SOURCE       a copy of the module's sources, for a machine without Go
#   JOBS                compilers at once (default: one for each core)
#
# The build tree stays in .cache/backends, so a second run compiles only what is missing.
set -eu

fail() {
	echo "$0: $*" >&2
	exit 1
}

need() {
	command -v "$1" >/dev/null || fail "$1 is missing: $2"
}

# The baseline of each architecture is compiled into the server. The engine's armv9 variants need GCC 14.
cpu_variants() {
	case $(uname -m) in
	x86_64) echo sse42 sandybridge haswell alderlake skylakex icelake ;;
	aarch64) echo armv8.2_1 armv8.2_2 armv8.2_3 armv8.6_1 armv8.6_2 ;;
	*) fail "no CPU variants are known for $(uname -m)" ;;
	esac
}

[ $# -eq 2 ] || fail "usage: $0 cpu|cuda|vulkan DIR"
[ "$(uname -s)" = Linux ] || fail "loadable back ends are for Linux; on Apple Silicon, plain make gives Metal"
backend=$1
case $2 in /*) out=$2 ;; *) out=$PWD/$2 ;; esac
cd "$(dirname "$0")/.."
need cmake "install CMake 3.21 or later"

# A back end finds libggml-base beside itself, wherever the folder is moved.
run_path=\$ORIGIN

# The module's CMake project probes for every GPU toolkit; each tree is shown only its own.
targets=ggml-$backend
case $backend in
cpu)
	variants=${CPU_VARIANTS:-$(cpu_variants)}
	targets=$(for variant in $variants; do echo "ggml-cpu-$variant"; done)
	set -- -DGGML_CPU_ALL_VARIANTS=ON -DGGML_CPU_REPACK=ON \
		-DCMAKE_CUDA_COMPILER=NOTFOUND -DCMAKE_DISABLE_FIND_PACKAGE_Vulkan=ON
	;;
cuda)
	nvcc=${CUDACXX:-$(command -v nvcc || echo /usr/local/cuda/bin/nvcc)}
	need "$nvcc" "install the CUDA toolkit, or name its nvcc in CUDACXX"
	# nvcc knows where its libraries are; conda-forge's are not where CMake looks.
	toolkit=$("$nvcc" --dryrun -E -x cu /dev/null 2>&1 | sed -n 's/^#\$ TOP=//p')
	run_path="$run_path;$toolkit/lib;$toolkit/lib64"
	architectures=${CUDA_ARCHITECTURES:-$(build/cuda-architectures.sh "$nvcc")}
	set -- "-DCMAKE_CUDA_COMPILER=$nvcc" "-DCUDAToolkit_ROOT=$toolkit" -DCMAKE_DISABLE_FIND_PACKAGE_Vulkan=ON \
		"-DCMAKE_CUDA_ARCHITECTURES=$architectures"
	;;
vulkan)
	need glslc "install glslc and the Vulkan headers (Debian: glslc libvulkan-dev)"
	# Old headers would fail only after minutes of compiling shaders.
	headers=${VULKAN_SDK:-/usr}/include
	grep -qs VK_EXT_layer_settings "$headers/vulkan/vulkan_core.h" ||
		fail "the Vulkan headers in $headers are missing or too old; name a prefix with newer ones in VULKAN_SDK (see docs/install.md)"
	set -- -DCMAKE_CUDA_COMPILER=NOTFOUND -DCMAKE_REQUIRE_FIND_PACKAGE_Vulkan=ON \
		"-DVulkan_INCLUDE_DIR=$headers" "-DVulkan_GLSLC_EXECUTABLE=$PWD/build/glslc.sh"
	;;
*) fail "unknown back end '$backend': use cpu, cuda or vulkan" ;;
esac

if [ -z "${ENGINE_SOURCE:-}" ]; then
	module=github.com/ollama/ollama
	go mod download $module
	ENGINE_SOURCE=$(go list -m -f '{{.Dir}}' $module)
fi
tree=.cache/backends/$backend-${ENGINE_SOURCE##*[@/]}
cmake -S "$ENGINE_SOURCE" -B "$tree" -DCMAKE_HIP_COMPILER=NOTFOUND \
	-DCMAKE_BUILD_WITH_INSTALL_RPATH=ON "-DCMAKE_INSTALL_RPATH=$run_path" "$@"

for target in $targets; do
	cmake --build "$tree" --parallel "${JOBS:-$(getconf _NPROCESSORS_ONLN)}" --target "$target"
done

# install replaces a file rather than writing into it, so a server that is running is unharmed.
mkdir -p "$out"
install "$tree/lib/ollama/libggml-base.so.0" "$out"
for target in $targets; do
	install "$tree/lib/ollama/lib$target.so" "$out"
done
