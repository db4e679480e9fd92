package llama

import (
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"verbatim/internal/testmodel"
	"verbatim/internal/vision"
	"verbatim/runtime"
)

// harness runs a scheduler on a random model, and checks its replies against a context that caches nothing.
type harness struct {
	t         *testing.T
	model     *Model
	scheduler *runtime.Scheduler
	stop      func()
	random    *rand.Rand
	// With a projector's file, each turn of some length begins with a new picture.
	projector string
	reader    *vision.Reader
	encodings map[vision.Key]vision.Encoding
}

func (h *harness) newContext(cells, slots int) *Context {
	// With f32 the rounding that depends on batch sizes stays far below the effect of one wrong token.
	context, err := h.model.NewContext(ContextOptions{Cells: cells, Slots: slots, BatchSize: 64, PassSize: 48, Threads: 1, KeyType: "f32", ValueType: "f32", Snapshots: 4})
	if err != nil {
		h.t.Fatal(err)
	}
	return context
}

func (h *harness) start(cells int, cache runtime.CacheConfig) {
	context := h.newContext(cells, 3)
	closeReader := h.openReader(context)
	var err error
	h.scheduler, err = runtime.NewScheduler(context, runtime.Config{MaxQueue: 16, Speculate: true, Cache: cache})
	if err != nil {
		h.t.Fatal(err)
	}
	h.stop = func() {
		h.scheduler.Close()
		closeReader()
		context.Close()
	}
}

// turn returns a request for the conversation with one more message.
func (h *harness) turn(before runtime.Request, length int) runtime.Request {
	prompt := slices.Clone(before.Prompt)
	pictures := slices.Clone(before.Pictures)
	if h.reader != nil && length >= longestPicture {
		picture := h.newPicture()
		pictures = append(pictures, picture)
		prompt = append(prompt, picture.Tokens...)
	}
	for len(prompt) < len(before.Prompt)+length {
		prompt = append(prompt, runtime.Token(h.random.IntN(6))) // few kinds, so that there are n-grams to guess from
	}
	boundaries := append(slices.Clone(before.Boundaries), len(prompt)-2)
	return runtime.Request{Prompt: prompt, Pictures: pictures, Boundaries: boundaries, MaxTokens: 24, Score: true, Alternatives: 3}
}

// run submits requests at once, and returns each one's reply and cached tokens.
func (h *harness) run(requests ...runtime.Request) (replies [][]runtime.Token, cached []int) {
	h.t.Helper()
	stream, err := h.scheduler.Submit(requests...)
	if err != nil {
		h.t.Fatal(err)
	}
	defer stream.Close()
	outputs := make([][]runtime.Output, len(requests))
	for open := len(requests); open > 0; {
		<-stream.Ready()
		for _, output := range stream.Take(nil) {
			outputs[output.Index] = append(outputs[output.Index], output)
			if output.Finish != runtime.NotFinished {
				open--
			}
		}
	}
	for i, request := range requests {
		replies, cached = append(replies, h.verify(request, outputs[i])), append(cached, outputs[i][0].Cached)
	}
	return replies, cached
}

func (h *harness) verify(request runtime.Request, outputs []runtime.Output) (reply []runtime.Token) {
	h.t.Helper()
	context := h.newContext(1024, 1)
	defer context.Close()
	position := 0
	feed := func(token runtime.Token) {
		if err := context.Decode([]runtime.Input{{Token: token, Position: position, Logits: true}}); err != nil {
			h.t.Fatal(err)
		}
		position++
	}
	tiles := h.tilesOf(request.Pictures)
	for i, token := range request.Prompt {
		if !vision.IsTile(token) {
			feed(token)
		} else if !vision.IsInside(request.Prompt, i) {
			position += h.feedTile(context, tiles[0], position)
			tiles = tiles[1:]
		}
	}
	for _, output := range outputs {
		if output.Err != nil {
			h.t.Fatal(output.Err)
		}
		logits, best := context.Logits(0), output.Scores.Alternatives[0]
		for _, other := range output.Scores.Alternatives[1:] {
			got, want := other.Logprob-best.Logprob, logits[other.Token]-logits[best.Token]
			if math.Abs(float64(got-want)) > 0.005 {
				h.t.Fatalf("at position %d, after %d cached tokens, two logits differ by %v instead of %v", position, output.Cached, got, want)
			}
		}
		feed(output.Token)
		reply = append(reply, output.Token)
	}
	return reply
}

func (h *harness) expectCached(what string, atLeast int, requests ...runtime.Request) [][]runtime.Token {
	h.t.Helper()
	replies, cached := h.run(requests...)
	if last := cached[len(cached)-1]; last < atLeast {
		h.t.Errorf("%s: %d tokens were cached, want %d or more", what, last, atLeast)
	}
	return replies
}

func TestCachedAndUncachedLogitsAgree(t *testing.T) {
	for architecture, rewind := range map[string]runtime.Rewind{
		"llama": runtime.RewindAnywhere, "deepseek2": runtime.RewindAnywhere,
		"gemma3": runtime.RewindLastBatch, "gemma4": runtime.RewindLastBatch,
		"mamba": runtime.RewindNever, "lfm2": runtime.RewindNever, "qwen35": runtime.RewindNever, "qwen35moe": runtime.RewindNever,
	} {
		t.Run(architecture, func(t *testing.T) {
			h := &harness{t: t, model: load(t, writeRandom(t, architecture), false), random: rand.New(rand.NewPCG(1, 1))}
			probe := h.newContext(256, 1)
			probe.Close()
			if probe.Shape().Rewind != rewind {
				t.Fatalf("the model rewinds as kind %d, want %d", probe.Shape().Rewind, rewind)
			}
			h.converse()
			h.crowd()
			canDraft := rewind != runtime.RewindNever || probe.Shape().Snapshots > 0
			if canDraft {
				h.speculate()
			} else if strings.HasPrefix(architecture, "qwen35") {
				t.Error("the engine keeps no snapshots for drafts")
			}
		})
	}
}

// writeRandom returns the path of a random model, or skips the test if this engine is too old for it.
func writeRandom(t *testing.T, architecture string) string {
	t.Helper()
	if !testmodel.EngineIsRecent && slices.Contains(testmodel.Recent, architecture) {
		t.Skip("the bundled engine lacks this year's architectures")
	}
	path := filepath.Join(t.TempDir(), "model.gguf")
	if err := testmodel.WriteRandom(path, architecture, 1); err != nil {
		t.Fatal(err)
	}
	return path
}

// speculate checks turns until some drafts have held and some have not. The planner drafts only while that saves
// time, so on a busy machine one conversation may have none.
func (h *harness) speculate() {
	var stats runtime.Stats
	for range 8 {
		stats = h.converseWithDrafts()
		if 0 < stats.Accepted && stats.Accepted < stats.Drafted {
			return
		}
	}
	h.t.Errorf("%d of %d drafted tokens were accepted; want some and not all", stats.Accepted, stats.Drafted)
}

// converseWithDrafts has replies drawn from two tokens, so that drafts are many, and hold only in part. Another
// conversation runs between its turns, while the engine may still owe the rewind of the last draft.
func (h *harness) converseWithDrafts() runtime.Stats {
	h.start(1024, runtime.CacheConfig{RAMBytes: 1 << 30})
	defer h.stop()
	var request runtime.Request
	for turn := range uint64(4) {
		request = h.turn(request, 30)
		request.MaxTokens = 100
		request.Sampling = runtime.Sampling{Temperature: 4, TopP: 1, Seed: turn, Bias: map[runtime.Token]float32{1: 100, 2: 92}}
		cached := len(request.Prompt) - 31
		request.Prompt = slices.Concat(request.Prompt, h.expectCached("a turn after drafts", cached, request)[0])
		h.run(h.turn(runtime.Request{}, 20))
	}
	return h.scheduler.Stats()
}

func (h *harness) converse() {
	cache := runtime.CacheConfig{RAMBytes: 1 << 30, Dir: h.t.TempDir(), DiskBytes: 1 << 30}
	h.start(1024, cache)
	defer func() { h.stop() }()
	system := h.turn(runtime.Request{}, 100)
	first := h.turn(system, 50)
	answered := first
	answered.Prompt = slices.Concat(first.Prompt, h.expectCached("first turn", 0, first)[0])
	second := h.turn(answered, 40)
	h.expectCached("next turn", len(answered.Prompt)-1, second)
	h.expectCached("the same again", len(second.Prompt)-2, second)
	h.expectCached("a turn that rewrites the reply", len(second.Prompt)-2, h.turn(second, 30))
	h.expectCached("another conversation", len(system.Prompt)-2, h.turn(system, 60))

	fresh := h.turn(runtime.Request{}, 150)
	fresh.Boundaries = nil
	h.expectCached("requests that arrive together", len(fresh.Prompt), h.turn(fresh, 20), h.turn(fresh, 30), h.turn(fresh, 90))
	for range 4 {
		h.run(h.turn(runtime.Request{}, 280))
	}
	third := h.turn(second, 35)
	h.expectCached("from RAM", len(second.Prompt)-2, third)
	if h.scheduler.Stats().FromRAM == 0 {
		h.t.Error("nothing came from RAM")
	}
	h.stop()
	h.start(1024, cache)
	h.expectCached("after a restart", len(third.Prompt)-2, h.turn(third, 20))
}

// crowd runs more than the pool holds, so that sequences are preempted and moved.
func (h *harness) crowd() {
	h.start(512, runtime.CacheConfig{RAMBytes: 1 << 30})
	defer h.stop()
	var requests []runtime.Request
	for i := range 5 {
		request := h.turn(runtime.Request{}, 100+10*i)
		request.MaxTokens = 200 - 10*i
		requests = append(requests, request)
	}
	h.run(requests...)
	if h.scheduler.Stats().Preempted == 0 {
		h.t.Error("nothing was preempted")
	}
}
