#!/bin/sh
# Prints CMake's list of the CUDA architectures to build for: those of the cards that are present, or where there
# are none, or with PORTABLE set, all usual ones. Only those that the compiler knows are named.
#
#   build/cuda-architectures.sh NVCC
set -eu

known=$("$1" --list-gpu-arch | sed 's/^compute_//')
knows() { echo "$known" | grep -qx "$1"; }

# A card gets machine code. The driver compiles -virtual code at first use, and only if it is as new as the toolkit.
list=
present=
[ -n "${PORTABLE:-}" ] || present=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | sed -n 's/^\([0-9]*\)\.\([0-9]\)$/\1\2/p' | sort -un)
for card in $present; do
	newest=$(echo "$known" | grep -x '[0-9]*' | sort -n | tail -n 1)
	if knows "$card"; then
		list="$list;$card-real"
	elif [ "$card" -gt "$newest" ]; then
		list="$list;$newest-virtual"
	else
		echo "$0: $1 is too new for a card of compute capability $card; CUDA 12 knows Maxwell, Pascal and Volta" >&2
		exit 1
	fi
done
if [ -z "$list" ]; then
	for entry in 61-virtual 75-virtual 80-virtual 86-real 89-real 90-real 120-real; do
		if knows "${entry%-*}"; then
			list="$list;$entry"
		fi
	done
fi
echo "${list#;}"
