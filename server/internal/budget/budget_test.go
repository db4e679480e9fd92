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

// eightB has the sizes of an 8B model at four bits: 4 GiB of layers, and 4 GiB of cache at 32,768 tokens. Computing
// takes 384 MiB, and 4 KiB for each token of context.
func eightB() Model {
	info := &models.Info{
		ContextLength: 131072, OutputBytes: 512 * mib, WeightBytes: 4*gib + 768*mib,
		Layers: slices.Repeat([]models.Layer{{WeightBytes: 128 * mib, CacheBytesPerToken: 4096}}, 32),
	}
	return Model{info, func(layout Layout) (Cost, error) {
		tokens := int64(layout.ContextSize)
		cost := Cost{Weights: info.WeightBytes, Cache: tokens * info.CacheBytesPerToken(), HostCompute: 384*mib + tokens*4096}
		if layout.OnGPU {
			cost.GPUCompute, cost.HostCompute = cost.HostCompute, 0
		}
		return cost, nil
	}}
}

// mixture has three quarters of each layer in experts.
func mixture() Model {
	model := eightB()
	for i := range model.Layers {
		model.Layers[i].ExpertBytes = 96 * mib
	}
	return model
}

func TestShare(t *testing.T) {
	type want struct {
		context, layers, cpuExperts int
		mapped                      bool
	}
	gpus := func(free ...int64) Memory { return Memory{GPUs: free} }
	for name, c := range map[string]struct {
		model  Model
		change func(*Wishes)
		memory Memory
		want   want
	}{
		"roomy host":                {eightB(), nil, Memory{Free: 64 * gib}, want{32768, 0, 0, false}},
		"unknown memory":            {eightB(), nil, Memory{}, want{32768, 0, 0, false}},
		"small host":                {eightB(), nil, Memory{Free: 8 * gib}, want{18688, 0, 0, false}},
		"host pages the model":      {eightB(), nil, Memory{Free: 4 * gib}, want{4096, 0, 0, true}},
		"roomy GPU":                 {eightB(), nil, Memory{Free: 2 * gib, GPUs: []int64{24 * gib}}, want{32768, 33, 0, true}},
		"context gives way":         {eightB(), nil, gpus(8 * gib), want{20736, 33, 0, true}},
		"then layers do":            {eightB(), nil, gpus(4 * gib), want{8192, 15, 0, true}},
		"a set context stays":       {eightB(), func(w *Wishes) { w.ContextSize = 32768 }, gpus(8 * gib), want{32768, 25, 0, true}},
		"set layers stay":           {eightB(), func(w *Wishes) { w.GPULayers = 99 }, gpus(2 * gib), want{8192, 33, 0, true}},
		"a mixture that fits":       {mixture(), nil, gpus(24 * gib), want{32768, 33, 0, true}},
		"experts go before layers":  {mixture(), nil, gpus(5 * gib), want{8192, 33, 16, true}},
		"and layers after them":     {mixture(), nil, gpus(2 * gib), want{8192, 7, 32, true}},
		"set experts stay":          {mixture(), func(w *Wishes) { w.CPUExpertLayers = 32 }, gpus(4 * gib), want{12032, 33, 32, true}},
		"experts over two GPUs":     {mixture(), nil, gpus(3*gib, 3*gib), want{8192, 33, 17, true}},
		"two GPUs":                  {eightB(), nil, gpus(6*gib, 6*gib), want{32768, 33, 0, true}},
		"a share of zero":           {eightB(), func(w *Wishes) { w.Split = []float32{0, 1} }, gpus(24*gib, 4*gib), want{8192, 15, 0, true}},
		"a full GPU beside a free":  {eightB(), nil, gpus(24*gib, 100*mib), want{32768, 33, 0, true}},
		"a full GPU before a free":  {eightB(), nil, gpus(100*mib, 24*gib), want{32768, 33, 0, true}},
		"nothing fits":              {mixture(), nil, gpus(gib), want{32768, 0, 0, false}},
		"shared memory counts once": {eightB(), nil, Memory{Free: 8 * gib, GPUs: []int64{8 * gib}, Shared: true}, want{18688, 33, 0, true}},
	} {
		wishes := defaults()
		if c.change != nil {
			c.change(&wishes)
		}
		plan, err := Share(c.model, wishes, c.memory)
		if got := (want{plan.ContextSize, plan.GPULayers, plan.CPUExpertLayers, plan.MapWeights}); err != nil || got != c.want {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, c.want)
		}
	}
}

func defaults() Wishes {
	return Wishes{BatchSize: 512, KeyType: "f16", ValueType: "f16", CacheMiB: Automatic, GPULayers: Automatic, CPUExpertLayers: Automatic}
}

func TestEveryCacheTypeHasASize(t *testing.T) {
	if sized := slices.Sorted(maps.Keys(bytesPerValue)); !slices.Equal(sized, config.CacheTypes) {
		t.Errorf("%v have sizes, and the flags take %v", sized, config.CacheTypes)
	}
}

func TestAnImpossibleContextIsRefused(t *testing.T) {
	wishes := defaults()
	wishes.ContextSize = 1 << 20
	if _, err := Share(eightB(), wishes, Memory{Free: 16 * gib}); err == nil || !strings.Contains(err.Error(), "--ctx-size 1048576 needs 131072 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestAnEmbeddingContextFitsItsOneBatch(t *testing.T) {
	model := Model{&models.Info{Kind: models.Embedding, ContextLength: 8192}, func(layout Layout) (Cost, error) {
		return Cost{HostCompute: 64 * int64(layout.ContextSize*layout.ContextSize)}, nil
	}}
	beyond := defaults()
	beyond.ContextSize = 1 << 20
	for want, c := range map[int]struct {
		wishes Wishes
		free   int64
	}{4096: {defaults(), gib + reserve}, 512: {defaults(), mib}, 8192: {beyond, 64 * gib}} {
		if plan, err := Share(model, c.wishes, Memory{Free: c.free}); err != nil || plan.ContextSize != want {
			t.Errorf("got %d, %v; want %d", plan.ContextSize, err, want)
		}
	}
}

func TestSnapshotsForDraftsGiveWayFirst(t *testing.T) {
	model, wishes := eightB(), defaults()
	measure := model.Measure
	model.Measure = func(layout Layout) (Cost, error) {
		cost, err := measure(layout)
		cost.Snapshots = layout.Snapshots
		cost.Cache += int64(layout.Snapshots) * gib
		return cost, err
	}
	wishes.Speculate = true
	for free, want := range map[int64]int{64 * gib: draftSnapshots, 11 * gib: 0} {
		for _, memory := range []Memory{{Free: free}, {GPUs: []int64{free}}} {
			if plan, err := Share(model, wishes, memory); err != nil || plan.Snapshots != want || plan.Shortened {
				t.Errorf("with %+v: got %+v, %v", memory, plan, err)
			}
		}
	}
}

func TestEachRetryPlansLess(t *testing.T) {
	for _, memory := range []Memory{{Free: 64 * gib}, {GPUs: []int64{80 * gib}}, {GPUs: []int64{24 * gib, 12 * gib}}} {
		failed, _ := Share(eightB(), defaults(), memory)
		for range 3 {
			memory = memory.Less(failed)
			next, err := Share(eightB(), defaults(), memory)
			if before, after := failed.EngineBytes+failed.GPUBytes, next.EngineBytes+next.GPUBytes; err != nil || after >= before || after < before*3/4 {
				t.Fatalf("after %d MiB comes a plan of %d, %v", before/mib, after/mib, err)
			}
			failed = next
		}
	}
}

func TestTheRAMTierTakesAQuarterOfWhatIsLeft(t *testing.T) {
	plan, _ := Share(eightB(), defaults(), Memory{Free: 17*gib + 768*mib})
	if plan.CacheBytes != 2*gib {
		t.Errorf("got %d MiB", plan.CacheBytes/mib)
	}
}
