package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/cpu"

	"verbatim/internal/machine"
	"verbatim/models"
)

// This file holds the scenarios on real models: the files of --weights, beside the servers of --peer.

const (
	shortPrefill, longPrefill = 256, 2000
	// weightsContext leaves each slot room for the long prompt, where a peer divides its context among them.
	weightsContext = slots * 2176
	weightsTurns   = 2
)

var (
	prefillShort = metric{"Prefill of 256 tokens", tokensPerSecond}
	prefillLong  = metric{"Prefill of 2,000 tokens", tokensPerSecond}
	decodeOne    = metric{"Decode", tokensPerSecond}
	decodeFour   = metric{"Four streams, total", tokensPerSecond}
	decodeBusy   = metric{"Decode beside a busy process", tokensPerSecond}
	draftCode    = metric{"Greedy code with a draft model", tokensPerSecond}
	draftProse   = metric{"Prose with a draft model", tokensPerSecond}
	weightsPeak  = metric{"Peak memory", "MiB"}

	weightsMetrics = []metric{prefillShort, prefillLong, decodeOne, decodeFour, decodeBusy, draftCode, draftProse, weightsPeak, perplexity}
)

// on returns the metric for one file.
func (m metric) on(path string) metric {
	return metric{strings.TrimSuffix(filepath.Base(path), ".gguf") + ": " + m.work, m.unit}
}

func (b *bench) weightsJobs() (jobs []job) {
	for i, path := range b.weights {
		scenarios := []scenario{{"weights", func(s *session) error { return s.besidePeers(path) }}}
		if i == 0 && b.draft != "" {
			scenarios = append(scenarios, scenario{"draft", func(s *session) error { return s.withDraftModel(path) }})
		}
		if i == 0 { // last, since the server takes its cores back only after a while
			scenarios = append(scenarios, scenario{"busy", func(s *session) error { return s.besideBusyProcess(path) }})
		}
		jobs = append(jobs, job{verbatim, b.server, b.verbatim(weightsArgs(path, "--speculate=false")...), scenarios, false})
		if b.text != "" {
			jobs = append(jobs, b.perplexityJobs(path)...)
		}
	}
	return jobs
}

func weightsArgs(path string, more ...string) []string {
	return append([]string{"--model", path, "--ctx-size", strconv.Itoa(weightsContext)}, more...)
}

// peer starts a command that takes llama-server's flags, with only those that its forks know too.
func (b *bench) peer(name, line, path string) starter {
	words := strings.Fields(line)
	c := command{
		program: words[0], readyPath: "/health",
		env: func(string) []string { return b.peerEnvironment() },
		args: func(port string) []string {
			common := []string{"--host", loopback, "--port", port, "--threads", strconv.Itoa(b.threads), "--parallel", strconv.Itoa(slots)}
			return slices.Concat(words[1:], common, weightsArgs(path))
		},
	}
	return func(ctx context.Context) (*server, error) { return c.start(ctx, b.logPath(filepath.Base(name))) }
}

// sibling returns a session like this one, whose server is yet to be opened.
func (s *session) sibling(side string, start starter) *session {
	return &session{bench: s.bench, ctx: s.ctx, side: side, round: s.round, start: start, random: s.random}
}

// besidePeers keeps all servers running, and has them take turns. One that writes nonsense is left out.
func (s *session) besidePeers(path string) error {
	if err := s.checkSense(); err != nil {
		return err
	}
	sides := []*session{s}
	for _, peer := range s.peerCommands {
		name, line, _ := strings.Cut(peer, "=")
		side := s.sibling(name, s.peer(name, line, path))
		defer side.close()
		if err := side.open(); err != nil {
			s.results.fail(name, filepath.Base(path), s.round, err)
		} else if err := side.checkSense(); err != nil {
			s.results.note(fmt.Sprintf("%s is left out on %s: %v.", name, filepath.Base(path), err))
		} else {
			sides = append(sides, side)
		}
	}
	for _, work := range []struct {
		metric
		turns int
		speed func(*session) (float64, error)
	}{
		{prefillShort, weightsTurns, func(side *session) (float64, error) { return side.prefillSpeed(shortPrefill) }},
		{decodeOne, weightsTurns, func(side *session) (float64, error) { return side.proseSpeed(1) }},
		{decodeFour, weightsTurns, func(side *session) (float64, error) { return side.proseSpeed(slots) }},
		{prefillLong, 1, func(side *session) (float64, error) { return side.prefillSpeed(longPrefill) }},
	} {
		if work.metric == prefillLong && s.round > 0 { // it takes longer than all the rest
			continue
		}
		if err := s.compare(work.on(path), work.turns, sides, work.speed); err != nil {
			return err
		}
		s.recordBestPeer(work.on(path), sides[1:], slices.Max)
	}
	return errors.Join(s.recordPeaks(path, sides), s.recordLimits(path))
}

func (s *session) checkSense() error {
	r := s.request(16, message{"user", "What is the capital of France?"})
	r.Temperature = 0
	answer, err := s.chat(r)
	if err == nil && !strings.Contains(answer.text, "Paris") {
		return fmt.Errorf("asked for the capital of France, it writes %q", answer.text)
	}
	return err
}

func (s *session) recordBestPeer(m metric, peers []*session, best func([]float64) float64) {
	var values []float64
	for _, peer := range peers {
		values = append(values, s.results.samples[figure{m, peer.side}][s.round])
	}
	if len(values) > 0 {
		s.results.record(figure{m, bestPeer}, s.round, best(values))
	}
}

func (s *session) recordPeaks(path string, sides []*session) error {
	if s.round > 0 {
		return nil
	}
	for _, side := range sides {
		peak, err := peakMemoryWithChildren(side.running.process.Pid)
		if err != nil {
			return err
		}
		side.record(weightsPeak.on(path), peak)
	}
	s.recordBestPeer(weightsPeak.on(path), sides[1:], slices.Min)
	return nil
}

// recordLimits gives the speeds at which a dense model would use all of the memory's bandwidth, and all arithmetic.
// A prompt's tokens meet neither the embeddings nor the output matrix, and attention is not counted.
func (s *session) recordLimits(path string) error {
	info, err := models.Inspect(path)
	if err != nil || info.Experts > 0 {
		return err
	}
	bytesPerSecond, err := memoryBandwidth()
	if err != nil {
		return err
	}
	read := info.OutputBytes
	for _, layer := range info.Layers {
		read += layer.WeightBytes
	}
	s.results.record(figure{bandwidth, memoryLimit}, s.round, bytesPerSecond/1e9)
	s.results.record(figure{decodeOne.on(path), memoryLimit}, s.round, bytesPerSecond/float64(read))

	perSecond, err := arithmeticPeak(min(s.threads, machine.Cores()))
	if err != nil {
		return err
	}
	vocabularyMatrices := int64(1)
	if info.WeightBytes-read > info.OutputBytes/8 { // the embeddings are a matrix of their own
		vocabularyMatrices = 2
	}
	perToken := info.Parameters - vocabularyMatrices*int64(info.Width*info.VocabularySize)
	s.results.record(figure{arithmetic, arithmeticLimit}, s.round, perSecond/1e9)
	s.results.record(figure{prefillShort.on(path), arithmeticLimit}, s.round, perSecond/float64(perToken))
	return nil
}

// besideBusyProcess includes the time that the server takes to notice it.
func (s *session) besideBusyProcess(path string) error {
	r := s.request(written, message{"user", prosePrompt})
	quiet, err := s.speedOf(r)
	if err != nil {
		return err
	}
	s.results.record(figure{decodeBusy.on(path), quietMachine}, s.round, quiet)
	busy := exec.CommandContext(s.ctx, "sh", "-c", "while :; do :; done")
	if err := busy.Start(); err != nil {
		return err
	}
	speed, err := s.speedOf(r)
	_ = busy.Process.Kill()
	_ = busy.Wait() // it was killed
	if err == nil {
		s.record(decodeBusy.on(path), speed)
	}
	return err
}

func (s *session) speedOf(r request) (float64, error) {
	answer, err := s.chat(r)
	if err != nil {
		return 0, err
	}
	return writingSpeed(answer)
}

// codePrompts ask for new code, which the text so far cannot foretell.
var codePrompts = []string{
	"Write a Python class for a least-recently-used cache, with get and put. Reply with only the code.",
	"Write a JavaScript function that merges two sorted arrays. Reply with only the code.",
	"Write a Python script that counts the words of a file and prints the ten commonest. Reply with only the code.",
}

func (s *session) withDraftModel(path string) error {
	alone := *s
	alone.side = unassisted
	assisted := s.sibling(verbatim, s.verbatim(weightsArgs(path, "--model-draft", s.draft)...))
	defer assisted.close()
	if err := assisted.open(); err != nil {
		return err
	}
	sides := []*session{&alone, assisted}
	turn := map[*session]int{}
	codeErr := s.compare(draftCode.on(path), len(codePrompts), sides, func(side *session) (float64, error) {
		r := side.request(written, message{"user", codePrompts[turn[side]]})
		r.Temperature = 0
		turn[side]++
		return side.speedOf(r)
	})
	return cmp.Or(codeErr, s.compare(draftProse.on(path), weightsTurns, sides, (*session).storySpeed))
}

// weightsComparisons have lower targets where the processor has only AVX2.
func weightsComparisons(paths []string) (list []comparison) {
	for i, path := range paths {
		info, err := models.Inspect(path)
		isMixture := err == nil && info.Experts > 0
		targets := map[metric]float64{prefillShort: 1.2, prefillLong: 1.2, decodeOne: 1.1, decodeFour: 1.3}
		if cpu.X86.HasAVX512VNNI {
			targets = map[metric]float64{prefillShort: 1.5, prefillLong: 1.5, decodeOne: 1.3, decodeFour: 1.3}
		} else if isMixture {
			targets = map[metric]float64{prefillShort: 1.3, prefillLong: 1.3, decodeOne: 1.2}
		}
		add := func(m metric, side string, target float64) {
			list = append(list, comparison{figure{m.on(path), verbatim}, figure{m.on(path), side}, target})
		}
		for _, m := range []metric{prefillShort, prefillLong, decodeOne, decodeFour} {
			add(m, bestPeer, targets[m])
		}
		add(weightsPeak, bestPeer, 1/1.1)
		add(perplexity, engineKernels, 0.995)
		add(decodeOne, memoryLimit, 0)
		if i > 0 {
			add(prefillShort, arithmeticLimit, 0)
			continue
		}
		add(prefillShort, arithmeticLimit, 0.45)
		add(decodeBusy, quietMachine, 0.5)
		add(draftCode, unassisted, 1.25)
		add(draftProse, unassisted, 0.97)
	}
	return list
}
