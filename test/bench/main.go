// Bench measures Verbatim against its targets, beside other servers. It prints each figure as it is measured, and
// then a Markdown report. A missed target is reported; only a measurement that fails makes the exit status 1.
package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"verbatim/internal/machine"
	"verbatim/internal/testmodel"
	"verbatim/models"
)

type options struct {
	server, bare, peers, work, out string
	realModel, urlModel            string
	visionModel, llamaProgram      string
	shape, engineModel             string
	engines                        []string
	weights, peerCommands          []string
	draft, text                    string
	urls, only                     []string
	serverArgs, ollamaEnv          []string
	rounds, threads                int
	tiny                           bool
}

// bench is one run.
type bench struct {
	options
	seed             uint64
	scratch          string // removed at the end
	sockets          string // likewise, and with a name short enough for those of the workers
	model, miniature string
	weightBytes      int64
	results          *results
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, parseFlags())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() options {
	var o options
	scenarios := strings.Join(scenarioNames((&bench{options: options{weights: []string{""}, draft: "any", text: "any"}}).jobs()), ",")
	pflag.StringVar(&o.server, "server", "bin/server", "the server to measure")
	pflag.StringVar(&o.bare, "bare", "bin/bare", "the bare decode loop")
	pflag.StringVar(&o.peers, "peers", ".cache/peers", "where build/bench-peers.sh installed the other servers")
	pflag.StringVar(&o.work, "work", ".cache/bench", "folder for the models and the servers' logs")
	pflag.StringVar(&o.out, "out", "", "folder for bench.md and bench.svg (default: that of --work)")
	pflag.StringVar(&o.realModel, "hf", "HuggingFaceTB/SmolLM2-360M-Instruct", "the real model, for speculation")
	pflag.StringVar(&o.visionModel, "vision-hf", "HuggingFaceTB/SmolVLM-256M-Instruct", "the real model, for pictures")
	pflag.StringVar(&o.llamaProgram, "llama-server", "", "a llama-server that was built for this CPU, in place of the installed one")
	pflag.StringArrayVar(&o.urls, "url", nil, "also measure this OpenAI-compatible server, which should serve benchmark.gguf from --work")
	pflag.StringVar(&o.urlModel, "url-model", modelName, "the model name to ask of --url")
	pflag.StringArrayVar(&o.engines, "engine", nil, "NAME=PROGRAM: compare that server's added engine with the bundled one, in the scenario engines")
	pflag.StringVar(&o.engineModel, "engine-model", "", "the GGUF file for that scenario (default: the generated model)")
	pflag.StringArrayVar(&o.weights, "weights", nil, "a real chat model's GGUF file, for the scenario weights; the first is also that of draft and busy")
	pflag.StringArrayVar(&o.peerCommands, "peer", nil, "NAME=COMMAND: compare that llama-server, or fork of it, on --weights")
	pflag.StringVar(&o.draft, "draft", "", "a draft model for the first of --weights")
	pflag.StringVar(&o.text, "text", "", "a text file of some 20 KB, on which to compare the perplexity of --weights")
	pflag.StringVar(&o.shape, "shape", "0.6b", "the size of the generated model: 0.6b, 1b or 8b")
	pflag.StringSliceVar(&o.only, "only", nil, "run only some of "+scenarios)
	pflag.StringArrayVar(&o.serverArgs, "server-arg", nil, "one more argument for the server")
	pflag.StringArrayVar(&o.ollamaEnv, "ollama-env", nil, "one more NAME=VALUE for Ollama")
	pflag.IntVar(&o.rounds, "rounds", 3, "how often to repeat; 0 only writes the models")
	pflag.IntVar(&o.threads, "threads", machine.Cores(), "threads for every server")
	pflag.BoolVar(&o.tiny, "tiny", false, "use a miniature model, to try the benchmark itself")
	pflag.Parse()
	if pflag.NArg() > 0 || o.rounds < 0 || o.threads < 1 {
		fmt.Fprintln(os.Stderr, "bench takes only flags, with --rounds of 0 or more and --threads of 1 or more; see --help")
		os.Exit(2)
	}
	for _, peer := range o.peerCommands {
		if name, line, _ := strings.Cut(peer, "="); name == "" || strings.TrimSpace(line) == "" {
			fmt.Fprintf(os.Stderr, "--peer %q is not NAME=COMMAND\n", peer)
			os.Exit(2)
		}
	}
	if o.out == "" {
		o.out = o.work
	}
	return o
}

func run(ctx context.Context, o options) error {
	b := &bench{options: o, seed: rand.Uint64(), results: &results{progress: os.Stderr, samples: map[figure]byRound{}, files: o.weights}}
	if err := b.makeFolders(); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	defer os.RemoveAll(b.sockets)
	jobs, err := pick(b.jobs(), b.only)
	if err != nil {
		return err
	}
	if err := b.writeModels(); err != nil || b.rounds == 0 {
		return err
	}
	b.runRounds(ctx, b.installed(jobs))
	if len(b.results.samples) == 0 {
		return errors.New("nothing was measured")
	}
	if err := b.report(); err != nil {
		return err
	}
	if n := len(b.results.failures); n > 0 {
		return fmt.Errorf("%d measurements failed; the servers' logs are in %s", n, b.work)
	}
	return ctx.Err()
}

func (b *bench) makeFolders() (err error) {
	b.work, err = filepath.Abs(b.work)
	if err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(b.work, 0o755), os.MkdirAll(b.out, 0o755)); err != nil {
		return err
	}
	for _, name := range []string{"verbatim", "ollama", "llama-server"} {
		_ = os.Remove(b.logPath(name)) // of an earlier run, if any
	}
	b.model = filepath.Join(b.work, "benchmark.gguf")
	b.miniature = filepath.Join(b.work, "miniature.gguf")
	if b.tiny {
		b.model = b.miniature
	}
	if b.sockets, err = os.MkdirTemp("/tmp", "bench"); err != nil {
		return err
	}
	b.scratch, err = os.MkdirTemp(b.work, "run")
	return err
}

func (b *bench) logPath(name string) string { return filepath.Join(b.work, name+".log") }

// writeModels writes them afresh, which takes seconds, and renames them into place, since a --url may have one open.
func (b *bench) writeModels() error {
	writers := map[string]func(string) error{b.miniature: testmodel.WriteMiniature}
	if !b.tiny {
		writers[b.model] = func(path string) error { return testmodel.WriteBenchmark(path, b.shape) }
	}
	partial := filepath.Join(b.scratch, "partial")
	for path, write := range writers {
		if err := write(partial); err != nil {
			return err
		}
		if err := os.Rename(partial, path); err != nil {
			return err
		}
	}
	flushWrites()
	info, err := models.Inspect(b.model)
	if err != nil {
		return err
	}
	b.weightBytes = info.WeightBytes
	fmt.Fprintln(b.results.progress, "model:", b.model)
	return nil
}

func (b *bench) report() error {
	outcomes := b.results.outcomes(append(weightsComparisons(b.weights), comparisons(b.urls, b.engines)...))
	markdown := b.results.markdown(b.setup(), outcomes)
	fmt.Print("\n", markdown)
	return errors.Join(
		os.WriteFile(filepath.Join(b.out, "bench.md"), []byte(markdown), 0o644),
		os.WriteFile(filepath.Join(b.out, "bench.svg"), []byte(chart(outcomes)), 0o644),
	)
}

// setup describes the machine and every setting that bears on the figures.
func (b *bench) setup() string {
	hardware := strings.TrimSpace(processorName() + " " + runtime.GOOS + "/" + runtime.GOARCH)
	text := fmt.Sprintf("%s (%s). Rounds: %d. Threads: %d. %d slots, %d tokens of context (one pool; for Ollama, each slot). "+
		"Otherwise each server has its defaults. %s has %.0f MB of random weights; the real models are %s and %s.",
		hardware, strings.Join(machine.VectorUnits(), ", "), b.rounds, b.threads, slots, contextSize,
		filepath.Base(b.model), float64(b.weightBytes)/1e6, b.realModel, b.visionModel)
	if b.engineModel != "" {
		text += fmt.Sprintf(" The engines are compared on %s.", filepath.Base(b.engineModel))
	}
	if len(b.weights) > 0 {
		text += fmt.Sprintf(" The files of --weights have %d tokens of context, and no speculation unless it is named.", weightsContext)
	}
	if extra := slices.Concat(b.serverArgs, b.ollamaEnv, b.peerCommands); len(extra) > 0 {
		text += fmt.Sprintf(" Extra settings: `%s`.", strings.Join(extra, " "))
	}
	return text
}
