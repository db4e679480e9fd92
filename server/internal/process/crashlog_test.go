package process

import (
	"strings"
	"testing"
)

func TestCrashLogKeepsTheFirstCause(t *testing.T) {
	const cause = "/src/llama-model.cpp:12: GGML_ASSERT(n_head > 0) failed"
	var out strings.Builder
	log := &crashLog{out: &out}
	writes := []string{"a driver's greeting\n", cause + "\n", "SIGABRT: abort\nPC=0x1\n"}
	for _, text := range writes {
		_, _ = log.Write([]byte(text))
	}
	if log.cause != cause || out.String() != strings.Join(writes, "") {
		t.Errorf("it kept %q, and passed on %q", log.cause, out.String())
	}
}
