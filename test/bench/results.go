package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// The sides that figures belong to, besides each --url.
const (
	verbatim        = "Verbatim"
	unassisted      = "Verbatim without speculation"
	unconstrained   = "the same without the schema"
	ollama          = "Ollama"
	llamaServer     = "llama-server"
	workerAlone     = "the worker alone"
	bareLoop        = "bare loop"
	memoryLimit     = "memory's limit"
	newTokens       = "new tokens"
	bestPeer        = "the better peer"
	arithmeticLimit = "arithmetic's limit"
	engineKernels   = "the engine's kernels"
	quietMachine    = "a quiet machine"
)

// metric is one thing that is measured.
type metric struct{ work, unit string }

const tokensPerSecond = "tokens/s"

var (
	writeEmpty        = metric{"One stream writing, cache empty", tokensPerSecond}
	writeFull         = metric{"One stream writing, cache full", tokensPerSecond}
	besideBareEmpty   = metric{"Writing in turns with the bare loop, cache empty", tokensPerSecond}
	besideBareFull    = metric{"Writing in turns with the bare loop, cache full", tokensPerSecond}
	writeFour         = metric{"Four streams writing, total", tokensPerSecond}
	writeEight        = metric{"Eight streams writing on eight slots, total", tokensPerSecond}
	enginePrefill     = metric{"Reading a prompt, engines in turns", tokensPerSecond}
	engineDecode      = metric{"One stream writing, engines in turns", tokensPerSecond}
	engineFour        = metric{"Four streams writing, engines in turns", tokensPerSecond}
	restoreWait       = metric{"First token of 4,000, restored from RAM", "s"}
	readMedium        = metric{"Reading a fresh prompt of 400 tokens", tokensPerSecond}
	readLong          = metric{"Reading a fresh prompt of 4,000 tokens", tokensPerSecond}
	nextTurnTokens    = metric{"Next turn of a conversation, evaluated", "tokens"}
	nextTurnWait      = metric{"Next turn of a conversation, first token", "s"}
	rotationTokens    = metric{"Eight conversations on four slots, evaluated", "tokens"}
	rotationWait      = metric{"Eight conversations on four slots, first tokens", "s"}
	sharedPrompt      = metric{"Four requests on one fresh system prompt", "s"}
	silence           = metric{"Longest silence while a prompt is read", "s"}
	silenceCost       = metric{"First token of that prompt", "s"}
	pictureWait       = metric{"First token after a new picture", "s"}
	pictureSilence    = metric{"Longest silence while a picture is read", "s"}
	pictureBesideWait = metric{"First token after that picture", "s"}
	uncachedWait      = metric{"First token of 4,000, uncached", "s"}
	restartWait       = metric{"First token of 4,000, after a restart", "s"}
	writeRewrite      = metric{"Rewriting a file (real model)", tokensPerSecond}
	writeProse        = metric{"Free prose (real model)", tokensPerSecond}
	writeSchema       = metric{"Writing under a JSON schema", tokensPerSecond}
	memoryPeak        = metric{"Peak memory, one short request", "MiB"}
	frontDecode       = metric{"Writing in turns, through the front and past it", tokensPerSecond}
	frontWait         = metric{"Time that the front adds to the first token", "ms"}
	frontMemory       = metric{"Peak memory of the front", "MB"}
	writeOneModel     = metric{"One of two loaded models writing", tokensPerSecond}
	writeTwoModels    = metric{"Two models writing, total", tokensPerSecond}
	bandwidth         = metric{"Memory bandwidth", "GB/s"}
	arithmetic        = metric{"Multiply-adds of bytes", "G/s"}
)

// metrics is the order of the report.
var metrics = []metric{
	writeEmpty, writeFull, besideBareEmpty, besideBareFull, writeFour, writeEight, readMedium, readLong,
	enginePrefill, engineDecode, engineFour,
	nextTurnTokens, nextTurnWait, rotationTokens, rotationWait,
	sharedPrompt, silence, silenceCost, uncachedWait, restoreWait, restartWait, writeRewrite, writeProse, writeSchema,
	pictureWait, pictureSilence, pictureBesideWait,
	frontDecode, frontWait, frontMemory, writeOneModel, writeTwoModels, memoryPeak, bandwidth, arithmetic,
}

// ceilings are the targets that are no ratios: the most that our figure may be.
var ceilings = map[metric]float64{frontWait: 2, frontMemory: 40}

// figure is a metric of one side.
type figure struct {
	metric
	side string
}

// results collects samples, and prints each as it comes.
type results struct {
	progress        io.Writer
	samples         map[figure]byRound
	sides           []string // in order of appearance
	files           []string // of --weights
	notes, failures []string
}

func (r *results) record(f figure, round int, value float64) {
	if r.samples[f] == nil {
		r.samples[f] = byRound{}
	}
	r.samples[f][round] = value
	if !slices.Contains(r.sides, f.side) {
		r.sides = append(r.sides, f.side)
	}
	fmt.Fprintf(r.progress, "round %d  %-28s  %-48s %8s %s\n", round+1, f.side, f.work, formatNumber(value), f.unit)
}

func (r *results) fail(side, work string, round int, err error) {
	failure := fmt.Sprintf("round %d, %s, %s: %s", round+1, side, work, strings.Join(strings.Fields(err.Error()), " "))
	r.failures = append(r.failures, failure)
	fmt.Fprintln(r.progress, "FAILED:", failure)
}

func (r *results) note(text string) {
	if !slices.Contains(r.notes, text) {
		r.notes = append(r.notes, text)
	}
}

// metrics returns all, in the order of the report.
func (r *results) metrics() (all []metric) {
	for _, path := range r.files {
		for _, m := range weightsMetrics {
			all = append(all, m.on(path))
		}
	}
	return append(all, metrics...)
}

func (r *results) values(f figure) []float64 { return slices.Collect(maps.Values(r.samples[f])) }

// comparison is one of our figures against a baseline.
type comparison struct {
	ours, baseline figure
	// target is the least advantage wanted, or zero. An advantage is how many times better ours is: the ratio for
	// a speed, and its inverse for a time or a size.
	target float64
}

// comparisons lists the project's targets, and the ratios that explain them.
func comparisons(urls, engines []string) []comparison {
	against := func(m metric, side string, target float64) comparison {
		return comparison{figure{m, verbatim}, figure{m, side}, target}
	}
	list := []comparison{
		against(writeEmpty, ollama, 1),
		against(writeEmpty, memoryLimit, 0),
		against(writeFull, ollama, 1),
		against(besideBareEmpty, bareLoop, 0.97),
		against(besideBareFull, bareLoop, 0.97),
		against(frontDecode, workerAlone, 0.98),
		{figure{writeTwoModels, verbatim}, figure{writeOneModel, verbatim}, 0},
		against(writeFour, ollama, 1),
		against(readMedium, ollama, 1.3),
		against(readLong, ollama, 1.3),
		against(nextTurnTokens, newTokens, 1),
		against(nextTurnTokens, llamaServer, 0),
		against(nextTurnWait, ollama, 0),
		against(rotationTokens, newTokens, 1),
		against(rotationTokens, llamaServer, 0),
		against(rotationWait, ollama, 0),
		against(sharedPrompt, ollama, 3),
		against(silence, ollama, 5),
		against(silenceCost, ollama, 0),
		against(pictureWait, llamaServer, 1),
		against(pictureSilence, llamaServer, 5),
		against(pictureBesideWait, llamaServer, 1),
		{figure{restoreWait, verbatim}, figure{uncachedWait, verbatim}, 0},
		{figure{restartWait, verbatim}, figure{uncachedWait, verbatim}, 10},
		against(writeRewrite, unassisted, 1.5),
		against(writeProse, unassisted, 0.97),
		{figure{writeSchema, unassisted}, figure{writeSchema, unconstrained}, 0.9},
		against(memoryPeak, llamaServer, 1/1.1),
	}
	for _, engine := range engines {
		for _, m := range []metric{enginePrefill, engineDecode, engineFour} {
			list = append(list, comparison{figure{m, engineSide(engine)}, figure{m, verbatim}, 0.9})
		}
	}
	for _, url := range urls {
		for _, m := range metrics {
			list = append(list, against(m, url, 0))
		}
	}
	return list
}

// outcome is a comparison that was measured on both sides.
type outcome struct {
	comparison
	advantage summary
}

func (o outcome) missed() bool { return o.advantage.median < o.target }

// outcomes leaves out the comparisons that lack a side.
func (r *results) outcomes(list []comparison) []outcome {
	var measured []outcome
	for _, c := range list {
		top, bottom := r.samples[c.ours], r.samples[c.baseline]
		if c.ours.unit != tokensPerSecond {
			top, bottom = bottom, top
		}
		if each := ratios(top, bottom); len(each) > 0 {
			measured = append(measured, outcome{c, summarize(each)})
		}
	}
	return measured
}

func (c comparison) work() string {
	if c.ours.side == verbatim {
		return c.ours.work
	}
	return fmt.Sprintf("%s (%s)", c.ours.work, c.ours.side)
}

// against names the baseline by what sets it apart.
func (c comparison) against() string {
	if c.baseline.side == c.ours.side {
		return c.baseline.work
	}
	return c.baseline.side
}
