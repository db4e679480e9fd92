package flash

import "testing"

func TestDecide(t *testing.T) {
	fits, declines := func() bool { return true }, func() bool { return false }
	has, lacks := func() (bool, error) { return true, nil }, func() (bool, error) { return false, nil }
	for name, c := range map[string]struct {
		facts Facts
		want  bool
	}{
		"asked for":           {Facts{Setting: On, OwnKernelFits: declines}, true},
		"turned off":          {Facts{Setting: Off, GPUHasIt: has, OwnKernelFits: fits}, false},
		"a GPU":               {Facts{Setting: Auto, GPUHasIt: has}, true},
		"a GPU that lacks it": {Facts{Setting: On, KeyType: "bf16", ValueType: "bf16", GPUHasIt: lacks, OwnKernelFits: fits}, false},
		"quantized values":    {Facts{Setting: Auto, ValueType: "q8_0"}, true},
		"our kernel":          {Facts{Setting: Auto, OwnKernelFits: fits}, true},
		"the engine's kernel": {Facts{Setting: Auto, OwnKernelFits: declines}, false},
		"no kernel of ours":   {Facts{Setting: Auto}, false},
	} {
		if got, err := Decide(c.facts); got != c.want || err != nil {
			t.Errorf("%s: got %t, %v", name, got, err)
		}
	}
	for _, facts := range []Facts{{Setting: Off, ValueType: "q4_0"}, {Setting: Auto, KeyType: "q8_0", ValueType: "q4_0", GPUHasIt: lacks}} {
		if _, err := Decide(facts); err == nil {
			t.Errorf("%+v: quantized values were accepted without flash attention", facts)
		}
	}
}
