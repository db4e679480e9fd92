#!/bin/sh
# Installs the servers that `make bench` compares with, from conda-forge into .cache/peers.
# Each gets a prefix of its own, because both ship ggml's libraries.
set -eu

peers=$(cd "$(dirname "$0")/.." && pwd)/.cache/peers

# install_peer NAME PROGRAM SPEC
install_peer() {
	if [ -x "$peers/$1/bin/$2" ]; then
		echo "$1 is already in $peers/$1"
		return
	fi
	if ! command -v micromamba >/dev/null; then
		echo "micromamba is needed to install $1: see https://mamba.readthedocs.io" >&2
		exit 1
	fi
	micromamba create --yes --quiet --prefix "$peers/$1" --override-channels --channel conda-forge "$3"
	echo "installed $1 in $peers/$1"
}

install_peer ollama ollama 'ollama=0.24.0=cpu*'
install_peer llama.cpp llama-server 'llama.cpp=9222=cpu*'
