#!/bin/sh
# Builds the CUDA back end, checks it end to end, and measures it. It needs nvcc, CMake, a C++ compiler and 6 GB of
# disk. A step that fails does not stop the later ones, unless it is the build.
#
#   gpu-kit/run [build] [check] [1b] [8b]
#
#   OUT         the folder for the results (default: results in the kit)
#   BACKEND     cuda, vulkan, or cpu to rehearse without a card
#   BENCH_ARGS  more flags for the benchmark, such as --rounds 3
set -eu

kit=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${OUT:=$kit/results}"
out=$(cd "$OUT" && pwd)
backend=${BACKEND:-cuda}
cd "$kit"
# The bare loop uses one card, so the server must too.
export CUDA_VISIBLE_DEVICES="${CUDA_VISIBLE_DEVICES:-0}"

build() {
	ENGINE_SOURCE=$kit/engine CPU_VARIANTS=${CPU_VARIANTS:-haswell} build/backend.sh "$backend" bin/lib
}

# A server that finds no card runs on the CPU, where every check would pass.
need_device() {
	{
		bin/server --version
		nvidia-smi --query-gpu=name,driver_version,memory.total --format=csv 2>/dev/null || true
		bin/server --list-devices
	} | tee "$out/machine.txt"
	[ "$backend" = cpu ] || grep -q '^GPU 0' "$out/machine.txt"
}

# These are the tests that depend on the engine, and need no other program.
check() {
	need_device || return
	tests='GPU|Conversations|Choices|Cache|TestChatText|TestChatLogprobs|TestSampling|TestCompletions|TestEmbeddings|TestRerank|Disconnect|PoolIsShort|DeadWorker'
	(cd test/e2e && E2E_SERVER=$kit/bin/server ./e2e.test -test.short -test.v -test.timeout 4m -test.parallel 6 -test.run "$tests")
}

measure() {
	need_device || return
	# shellcheck disable=SC2086 # a list of words
	bin/bench --shape "$1" --work "$kit/work" --out "$out/$1" --rounds 1 --only write,eight,full,restore,restart,bare ${BENCH_ARGS:-} ||
		{ cp work/verbatim.log "$out/$1-server.log" && return 1; }
}

[ $# -gt 0 ] || set -- build check 1b 8b
status=0
for step; do
	echo "== $step"
	started=$(date +%s)
	result=passed
	case $step in
	build) build >"$out/$step.log" 2>&1 || result=FAILED ;;
	check) check >"$out/$step.log" 2>&1 || result=FAILED ;;
	1b | 8b) measure "$step" >"$out/$step.log" 2>&1 || result=FAILED ;;
	*) echo "$0: there is no step '$step'; there are build, check, 1b and 8b" >&2 && exit 2 ;;
	esac
	tail -n 30 "$out/$step.log"
	echo "$step $result in $(($(date +%s) - started)) s" | tee -a "$out/summary.txt"
	[ $result = passed ] || status=1
	[ "$step $result" != "build FAILED" ] || break
done
exit $status
