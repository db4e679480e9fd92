#!/bin/sh
# Prints the compiler's flags for this machine's CPU.
#
#   build/cpu-flags.sh [SYSTEM/MACHINE CPUINFO]
#
# On Arm, GCC's -mcpu=native goes by the CPU's name, and for one newer than itself emits instructions that it then
# refuses. So there the flags are made from the features that Linux reports.
set -eu

case ${1:-$(uname -s)/$(uname -m)} in
Darwin/arm64) echo -mcpu=native ;;
*/aarch64 | */arm64)
	features=" $(sed -n 's/^Features[[:space:]]*://p' "${2:-/proc/cpuinfo}" | head -n 1) "
	extensions=
	for pair in asimddp=dotprod asimdhp=fp16 i8mm=i8mm; do
		case $features in *" ${pair%=*} "*) extensions=$extensions+${pair#*=} ;; esac
	done
	# Each of the three came with version 8.2.
	echo "-march=armv8${extensions:+.2}-a$extensions"
	;;
*) echo -march=native ;;
esac
