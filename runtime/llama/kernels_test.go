package llama

import (
	"bytes"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"
	"testing"

	"verbatim/internal/gguf"
	"verbatim/internal/testmodel"
	"verbatim/runtime"
	"verbatim/runtime/llama/internal/kernels"
)

// logitsOf is decodeBatches with flash attention where it is faster. Without a set of ours the engine computes all.
func logitsOf(t *testing.T, path string, ours *kernels.Set, options ContextOptions) (logits [][]float32, flash bool) {
	t.Helper()
	model, err := Load(path, ModelOptions{Kernels: ours != nil})
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	model.kernels = ours
	options.PreferFlash = true
	return decodeBatches(t, model, options)
}

// decodeBatches decodes batches of many sizes, in which two sequences interleave, and returns all their logits.
func decodeBatches(t *testing.T, model *Model, options ContextOptions) (logits [][]float32, flash bool) {
	t.Helper()
	options.Cells, options.Slots, options.BatchSize = 512, 2, 128
	context, err := model.NewContext(options)
	if err != nil {
		t.Fatal(err)
	}
	defer context.Close()
	random, lengths := rand.New(rand.NewPCG(1, 1)), [2]int{}
	for _, size := range []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 75, 1, 1, 1, 70} { // a repeated size reuses the graph
		batch := make([]runtime.Input, size)
		for i := range batch {
			slot := (size + 3*i/size) % 2
			batch[i] = runtime.Input{Token: random.Int32N(256), Slot: slot, Position: lengths[slot], Logits: true}
			lengths[slot]++
		}
		if err := context.Decode(batch); err != nil {
			t.Fatal(err)
		}
		for i := range batch {
			logits = append(logits, slices.Clone(context.Logits(i)))
		}
	}
	return logits, context.FlashAttention()
}

func writeQuantized(t *testing.T, kind gguf.Type) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model.gguf")
	if err := testmodel.WriteQuantized(path, kind); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAThreadLimitMayChangeBetweenBatches(t *testing.T) {
	path := writeQuantized(t, gguf.Q4K)
	run := func(limits ...int) (logits [][]float32, used []int) {
		model, err := Load(path, ModelOptions{Kernels: true})
		if err != nil {
			t.Fatal(err)
		}
		defer model.Close()
		context, err := model.NewContext(ContextOptions{Cells: 256, Slots: 1, BatchSize: 8, Threads: 3, PreferFlash: true})
		if err != nil {
			t.Fatal(err)
		}
		defer context.Close()
		for position, limit := range limits {
			model.LimitThreads(limit)
			if err := context.Decode([]runtime.Input{{Token: 7, Position: position, Logits: true}}); err != nil {
				t.Fatal(err)
			}
			logits, used = append(logits, slices.Clone(context.Logits(0))), append(used, context.threads.current)
		}
		return logits, used
	}
	want, _ := run(1, 1, 1, 1, 1, 1)
	got, used := run(0, 2, 1, 9, 2, 0)
	if distance := worstError(got, want); distance > 1e-3 || !slices.Equal(used, []int{3, 2, 1, 3, 2, 3}) {
		t.Errorf("with %v threads the logits are off by %g", used, distance)
	}
}

// worstError returns the largest distance between two rows, relative to the second's length.
func worstError(got, want [][]float32) (worst float64) {
	for row := range want {
		var distance, length float64
		for i, logit := range want[row] {
			distance, length = math.Hypot(distance, float64(got[row][i]-logit)), math.Hypot(length, float64(logit))
		}
		worst = max(worst, distance/length)
	}
	return worst
}

func TestOurKernelsAgreeWithTheEngines(t *testing.T) {
	if len(kernels.Supported()) == 0 {
		t.Skip("this CPU or build has no kernels of ours")
	}
	for _, set := range kernels.Supported() {
		t.Run(set.Name, func(t *testing.T) { compareWithTheEngine(t, set) })
	}
}

func compareWithTheEngine(t *testing.T, set *kernels.Set) {
	quantized := func(kind gguf.Type) func(*testing.T) string {
		return func(t *testing.T) string { return writeQuantized(t, kind) }
	}
	random := func(architecture string) func(*testing.T) string {
		return func(t *testing.T) string { return writeRandom(t, architecture) }
	}
	// Rounding activations to eight bits turns the smallest difference into one of about a percent.
	const exact, rounded = 0.005, 0.06
	for name, c := range map[string]struct {
		write     func(*testing.T) string
		options   ContextOptions
		tolerance float64
	}{
		"Q4_K":           {quantized(gguf.Q4K), ContextOptions{}, rounded},
		"Q5_K":           {quantized(gguf.Q5K), ContextOptions{}, rounded},
		"Q6_K":           {quantized(gguf.Q6K), ContextOptions{}, rounded},
		"Q8_0":           {quantized(gguf.Q8), ContextOptions{}, rounded},
		"attention":      {random("llama"), ContextOptions{}, exact},
		"sliding window": {random("gemma3"), ContextOptions{}, exact},
		"soft cap":       {random("gemma2"), ContextOptions{}, exact},
		"sinks":          {random("gpt-oss"), ContextOptions{}, exact},
		"hybrid":         {random("lfm2"), ContextOptions{}, exact},
		"latent":         {random("deepseek2"), ContextOptions{}, exact},
		"qwen35":         {random("qwen35"), ContextOptions{}, exact},
		"gemma4":         {random("gemma4"), ContextOptions{}, exact},
		"Q8_0 cache":     {random("llama"), ContextOptions{KeyType: "q8_0", ValueType: "q8_0", FlashAttention: true}, rounded},
	} {
		t.Run(name, func(t *testing.T) {
			path := c.write(t)
			c.options.Threads = 1
			want, _ := logitsOf(t, path, nil, c.options)
			got, flash := logitsOf(t, path, set, c.options)
			worst := worstError(got, want)
			t.Logf("the worst relative error is %.2g", worst)
			if !flash || worst == 0 || math.IsNaN(worst) || worst > c.tolerance {
				t.Errorf("want our attention (got %t) and an error above zero, up to %v", flash, c.tolerance)
			}
			c.options.Threads = min(3, goruntime.NumCPU()) // more threads than cores spin for seconds
			if shared, _ := logitsOf(t, path, set, c.options); worstError(shared, got) != 0 {
				t.Errorf("several threads differ from one by %v", worstError(shared, got))
			}
		})
	}
}

// With few queries and many keys, the threads divide the keys.
func TestAttentionIsTheSameOnAnyNumberOfThreads(t *testing.T) {
	for _, architecture := range []string{"llama", "gpt-oss"} {
		for _, set := range kernels.Supported() {
			model, err := Load(writeRandom(t, architecture), ModelOptions{Kernels: true})
			if err != nil {
				t.Fatal(err)
			}
			defer model.Close()
			model.kernels = set
			context, err := model.NewContext(ContextOptions{Cells: 2304, Slots: 1, BatchSize: 2100, Threads: 32, PreferFlash: true})
			if err != nil {
				t.Fatal(err)
			}
			defer context.Close()
			batch := make([]runtime.Input, 2100)
			for i := range batch {
				batch[i] = runtime.Input{Token: runtime.Token(i * i % 251), Position: i, Logits: i == len(batch)-1}
			}
			decode := func(inputs []runtime.Input, threads int) [][]float32 {
				model.LimitThreads(threads)
				context.Truncate(0, inputs[0].Position)
				if err := context.Decode(inputs); err != nil {
					t.Fatal(err)
				}
				return [][]float32{slices.Clone(context.Logits(len(inputs) - 1))}
			}
			decode(batch, 1)
			last := batch[len(batch)-3:]
			want := decode(last, 1)
			for _, threads := range []int{3, 32} {
				if distance := worstError(decode(last, threads), want); !(distance > 0 && distance < 1e-3) {
					t.Errorf("%s, %s: %d threads differ from one by %g; want only rounding", architecture, set.Name, threads, distance)
				}
			}
		}
	}
}

func TestAttentionThatOurKernelLacksStaysWithoutFlash(t *testing.T) {
	path := writeRandom(t, "llama")
	for _, set := range kernels.Supported() {
		if _, flash := logitsOf(t, path, set, ContextOptions{Threads: 1, KeyType: "bf16", ValueType: "bf16"}); flash {
			t.Errorf("with %s, the engine's slow flash attention is in use", set.Name)
		}
	}
}

// trialOf makes a context, and returns what our kernels reported when they were first compared with the engine.
func trialOf(t *testing.T, model *Model) (kernels.Report, *Context) {
	t.Helper()
	context, err := model.NewContext(ContextOptions{Cells: 256, Slots: 1, BatchSize: 8, Threads: 1, PreferFlash: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(context.Close)
	return model.trials[cacheFormat{flash: true}], context
}

func loadWithKernels(t *testing.T, kind gguf.Type) *Model {
	t.Helper()
	if len(kernels.Supported()) == 0 {
		t.Skip("this CPU or build has no kernels of ours")
	}
	model, err := Load(writeQuantized(t, kind), ModelOptions{Kernels: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(model.Close)
	return model
}

func TestKernelsAreComparedWithTheEngineAtLoad(t *testing.T) {
	for _, kind := range []gguf.Type{gguf.Q4K, gguf.Q5K, gguf.Q6K, gguf.Q8} {
		t.Run(fmt.Sprint(kind), func(t *testing.T) {
			model := loadWithKernels(t, kind)
			report, context := trialOf(t, model)
			product, attention := report.Errors[kernels.Product], report.Errors[kernels.Attention]
			if product > 0.002 || attention == 0 || attention > 0.005 || !model.UsesKernels() || !context.FlashAttention() {
				t.Errorf("products differ by %g and attention by %g; the kernels are on: %t", product, attention, model.UsesKernels())
			}
		})
	}
}

func TestKernelsThatDisagreeTurnThemselvesOff(t *testing.T) {
	model := loadWithKernels(t, gguf.Q4K)
	var log bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	defer func(usual float32) { kernels.Tolerance = usual }(kernels.Tolerance)
	kernels.Tolerance = 0 // so that the order of summing is a disagreement

	_, context := trialOf(t, model)
	if model.UsesKernels() || context.FlashAttention() || !strings.Contains(log.String(), "in a matrix product") {
		t.Errorf("the kernels are on: %t; the log says %q", model.UsesKernels(), log.String())
	}
	if err := context.Decode([]runtime.Input{{Token: 7, Logits: true}}); err != nil {
		t.Error(err)
	}
}
