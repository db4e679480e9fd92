package budget

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"verbatim/internal/config"
	"verbatim/models"
)

const (
	mib = 1 << 20
	gib = 1 << 30
)

// eightB has the sizes of an 8B model at four bits: 4 GiB of layers, and 4 GiB of cache at 32,768 tokens.
func eightB() *models.Info {
	layer := models.Layer{WeightBytes: 128 * mib, ExpertBytes: 96 * mib, CacheBytesPerToken: 4096}
	return &models.Info{
		ContextLength: 131072, Width: 4096, VocabularySize: 128 << 10,
		Layers: slices.Repeat([]models.Layer{layer}, 32), OutputBytes: 512 * mib, WeightBytes: 4*gib + 768*mib,
	}
}

func TestShare(t *testing.T) {
	type want struct {
		context, layers int
		flash, mapped   bool
	}
	// A GPU keeps 512 MiB, 384 MiB of scratch, and 4 KiB more per token of context.
	for name, c := range map[string]struct {
		change func(*Wishes)
		memory Memory
		want   want
	}{
		"roomy host":           {nil, Memory{Free: 64 * gib}, want{32768, 0, false, false}},
		"unknown memory":       {nil, Memory{}, want{32768, 0, false, false}},
		"small host":           {nil, Memory{Free: 8 * gib}, want{11008, 0, false, false}},
		"host pages the model": {nil, Memory{Free: 4 * gib}, want{512, 0, false, true}},
		"quantized cache": {
			func(w *Wishes) { w.KeyType, w.ValueType = "q8_0", "q8_0" }, Memory{Free: 8 * gib}, want{32768, 0, true, false},
		},
		"roomy GPU":                  {nil, Memory{Free: 2 * gib, GPUs: []int64{24 * gib}}, want{32768, 33, true, true}},
		"context gives way":          {nil, Memory{GPUs: []int64{8 * gib}}, want{20480, 33, true, true}},
		"then layers do":             {nil, Memory{GPUs: []int64{4 * gib}}, want{8192, 16, true, true}},
		"a set context stays":        {func(w *Wishes) { w.ContextSize = 32768 }, Memory{GPUs: []int64{8 * gib}}, want{32768, 26, true, true}},
		"set layers stay":            {func(w *Wishes) { w.GPULayers = 99 }, Memory{GPUs: []int64{2 * gib}}, want{8192, 33, true, true}},
		"experts on the CPU":         {func(w *Wishes) { w.ExpertsOnCPU = true }, Memory{GPUs: []int64{4 * gib}}, want{12288, 33, true, true}},
		"attention's scratch counts": {func(w *Wishes) { w.FlashAttention = "off" }, Memory{GPUs: []int64{8 * gib}}, want{10240, 33, false, true}},
		"two GPUs":                   {nil, Memory{GPUs: []int64{6 * gib, 6 * gib}}, want{32768, 33, true, true}},
		"a share of zero":            {func(w *Wishes) { w.Split = []float32{0, 1} }, Memory{GPUs: []int64{24 * gib, 4 * gib}}, want{8192, 16, true, true}},
		"a full GPU beside a free":   {nil, Memory{GPUs: []int64{24 * gib, 100 * mib}}, want{32768, 33, true, true}},
		"a full GPU before a free":   {nil, Memory{GPUs: []int64{100 * mib, 24 * gib}}, want{32768, 33, true, true}},
		"nothing fits":               {nil, Memory{GPUs: []int64{gib}}, want{32768, 0, false, false}},
		"shared memory":              {nil, Memory{Free: 7 * gib, GPUs: []int64{24 * gib}, Shared: true}, want{13824, 33, true, true}},
	} {
		wishes := defaults()
		if c.change != nil {
			c.change(&wishes)
		}
		plan, err := Share(eightB(), wishes, c.memory)
		if got := (want{plan.ContextSize, plan.GPULayers, plan.FlashAttention, plan.MapWeights}); err != nil || got != c.want {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, c.want)
		}
	}
}

func defaults() Wishes {
	return Wishes{BatchSize: 512, KeyType: "f16", ValueType: "f16", FlashAttention: "auto", CacheMiB: Automatic, GPULayers: Automatic}
}

func TestEveryCacheTypeHasASize(t *testing.T) {
	if sized := slices.Sorted(maps.Keys(bytesPerValue)); !slices.Equal(sized, config.CacheTypes) {
		t.Errorf("%v have sizes, and the flags take %v", sized, config.CacheTypes)
	}
}

func TestImpossibleWishes(t *testing.T) {
	long, quantized := defaults(), defaults()
	long.ContextSize = 1 << 20
	quantized.ValueType, quantized.FlashAttention = "q4_0", "off"
	for words, wishes := range map[string]Wishes{"--ctx-size 1048576 needs 131072 MiB": long, "needs flash attention": quantized} {
		if _, err := Share(eightB(), wishes, Memory{Free: 16 * gib}); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func TestSlidingWindowsDoNotGrowWithTheContext(t *testing.T) {
	info, wishes := eightB(), defaults()
	for i := range 28 {
		info.Layers[i].Window = 1024
	}
	wishes.ContextSize = 131072 // 16 GiB if all layers attended to all of it
	if plan, err := Share(info, wishes, Memory{Free: 10 * gib}); err != nil || plan.MapWeights {
		t.Errorf("got %+v, %v", plan, err)
	}
}

func TestAnEmbeddingContextNeverExceedsTheTrainedOne(t *testing.T) {
	wishes := defaults()
	wishes.ContextSize = 4096
	plan, err := Share(&models.Info{Kind: models.Embedding, ContextLength: 512}, wishes, Memory{})
	if err != nil || plan.ContextSize != 512 {
		t.Errorf("got %d, %v", plan.ContextSize, err)
	}
}

func TestTheRAMTierTakesAQuarterOfWhatIsLeft(t *testing.T) {
	plan, _ := Share(eightB(), defaults(), Memory{Free: 17*gib + 256*mib})
	if plan.CacheBytes != 2*gib {
		t.Errorf("got %d MiB", plan.CacheBytes/mib)
	}
}
