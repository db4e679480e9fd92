package flash

import "testing"

func TestDecide(t *testing.T) {
	fits, declines := func() bool { return true }, func() bool { return false }
	for name, c := range map[string]struct {
		facts Facts
		want  bool
	}{
		"asked for":           {Facts{Setting: On, OwnKernelFits: declines}, true},
		"turned off":          {Facts{Setting: Off, OnGPU: true, OwnKernelFits: fits}, false},
		"a GPU":               {Facts{Setting: Auto, OnGPU: true}, true},
		"quantized values":    {Facts{Setting: Auto, ValueType: "q8_0"}, true},
		"our kernel":          {Facts{Setting: Auto, OwnKernelFits: fits}, true},
		"the engine's kernel": {Facts{Setting: Auto, OwnKernelFits: declines}, false},
		"not yet loaded":      {Facts{Setting: Auto}, false},
	} {
		if got, err := Decide(c.facts); got != c.want || err != nil {
			t.Errorf("%s: got %t, %v", name, got, err)
		}
	}
	if _, err := Decide(Facts{Setting: Off, ValueType: "q4_0"}); err == nil {
		t.Error("quantized values were accepted without flash attention")
	}
}
