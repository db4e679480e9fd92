#!/bin/sh
# Finds or installs a current llama.cpp for the added engine in DIR, and prints its prefix, which may be
# relative to DIR.
#
#   build/engine.sh DIR
#
#   LLAMA_PREFIX   an installed llama.cpp (default: pkg-config's, Homebrew's, or else conda-forge's in DIR/llama)
#   BACKEND        cpu, cuda or vulkan: install that build of conda-forge's
#   LLAMA_VERSION  install that version of conda-forge's (default: the latest)
set -eu

fail() {
	echo "make engine: $*" >&2
	exit 1
}

# The function is one of the first that came after the bundled engine.
is_newer() {
	[ -f "$1/include/ggml-backend.h" ] && grep -qs llama_model_n_embd_out "$1/include/llama.h"
}

# use PREFIX ends the search. An earlier copy in the engine's own folder would be found first at run time.
use() {
	chosen=$(cd "$1" && pwd -P)
	[ "$chosen" = "$home/llama" ] || rm -rf "$home/llama"
	echo "$chosen"
	exit
}

# create PREFIX BUILD installs the build that a pattern matches.
create() {
	rm -rf "$1"
	"$conda" create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "llama.cpp=${LLAMA_VERSION:-*}=$2" >&2
}

[ $# -eq 1 ] || fail "usage: $0 DIR"
mkdir -p "$1"
home=$(cd "$1" && pwd -P)
case ${BACKEND:-cpu} in
cpu | cuda | vulkan) ;;
*) fail "BACKEND must be cpu, cuda or vulkan, not '$BACKEND'" ;;
esac

if [ -n "${LLAMA_PREFIX:-}" ]; then
	is_newer "$LLAMA_PREFIX" ||
		fail "$LLAMA_PREFIX/include lacks llama.h and ggml's headers, or they are no newer than the bundled engine"
	use "$LLAMA_PREFIX"
fi

if [ -z "${BACKEND:-}${LLAMA_VERSION:-}" ]; then
	# Homebrew has ggml in a package of its own; only its top folder holds both.
	for prefix in "$(pkg-config --variable=prefix llama 2>/dev/null || true)" "$(brew --prefix 2>/dev/null || true)"; do
		if [ -n "$prefix" ] && is_newer "$prefix"; then
			use "$prefix"
		fi
	done
fi

conda=$(command -v micromamba || command -v mamba || command -v conda || echo "${MAMBA_EXE:-${CONDA_EXE:-}}")
[ -n "$conda" ] || fail "there is no current llama.cpp to add. Do one of these, and run make engine again:
  - install micromamba, mamba or conda, which then fetches conda-forge's build
  - brew install llama.cpp
  - build llama.cpp with -DBUILD_SHARED_LIBS=ON, install it, and give make engine LLAMA_PREFIX=DIR"

# The one in use stays until its successor is whole.
new=$home/llama.new
echo "make engine: installing llama.cpp from conda-forge" >&2
case $(uname -s)/${BACKEND:-cpu} in
Darwin/cpu) create "$new" '*' ;; # with Metal on Apple Silicon
*/cpu) create "$new" 'cpu*' ;;
*/cuda)
	# Conda chooses by the driver. Where there is none, as while an image is built, it must be told of one.
	command -v nvidia-smi >/dev/null || export CONDA_OVERRIDE_CUDA="${CONDA_OVERRIDE_CUDA:-12.9}"
	create "$new" 'cuda*'
	;;
*/vulkan)
	# Some versions have Vulkan in the CPU build, and no other.
	create "$new" 'vulkan*' 2>/dev/null || create "$new" 'cpu*'
	[ -n "$(find "$new/lib" "$new/bin" -name 'libggml-vulkan*')" ] || fail "conda-forge's llama.cpp has no Vulkan for this machine"
	;;
esac
is_newer "$new" || fail "conda-forge's llama.cpp for this machine is no newer than the bundled engine"
rm -rf "$home/llama"
mv "$new" "$home/llama"
echo llama
