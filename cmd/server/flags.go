package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"verbatim/internal/budget"
	"verbatim/toolparsers"
)

// settings are the command line and the environment, checked.
type settings struct {
	model, hub, alias string
	host              string
	port              int

	contextSize, parallel, threads, batchSize, maxQueue int
	keyType, valueType, flashAttention                  string
	noMap, speculate, ownKernels                        bool

	backendDir                string
	gpuLayers                 layerCount
	split                     shares
	mainGPU                   int
	expertsOnCPU, listDevices bool

	cacheRAM, cacheDisk int64 // MiB
	cacheDir            string

	templateFile, toolParser, reasoningField string
	templateVariables                        map[string]json.RawMessage

	apiKeys, allowHosts, allowOrigins []string
	drain, keepAlive                  time.Duration
	verbose, version, help            bool
}

const automatic = budget.Automatic

var cacheTypes = budget.CacheTypes()

// otherNames are llama-server's spellings that pflag would misread or does not know.
var otherNames = map[string]string{
	"-hf": "--hf", "-hfr": "--hf", "--hf-repo": "--hf", "-np": "--parallel", "-fa": "--flash-attn",
	"-ctk": "--cache-type-k", "-ctv": "--cache-type-v", "-cram": "--cache-ram",
	"-ngl": "--gpu-layers", "--n-gpu-layers": "--gpu-layers", "-ts": "--tensor-split", "-mg": "--main-gpu", "-cmoe": "--cpu-moe",
}

func (s *settings) flags(variables *string) *pflag.FlagSet {
	f := pflag.NewFlagSet("server", pflag.ContinueOnError)
	f.SortFlags = false
	f.SetOutput(io.Discard)
	f.StringVarP(&s.model, "model", "m", "", "GGUF `file` to serve")
	f.StringVar(&s.hub, "hf", "", "Hugging Face model to download and serve, as `owner/repo[:quant]`")
	f.StringVarP(&s.alias, "alias", "a", "", "the model's `name` in replies (default: its file's)")
	f.StringVar(&s.host, "host", "127.0.0.1", "`address` to listen on")
	f.IntVar(&s.port, "port", 8080, "port to listen on; 0 picks a free one")
	f.StringSliceVar(&s.apiKeys, "api-key", nil, "`keys` of which clients must send one")
	f.StringSliceVar(&s.allowHosts, "allow-host", nil, "Host `names` to accept on loopback, or *")
	f.StringSliceVar(&s.allowOrigins, "allow-origin", nil, "`origins` whose web pages may use the server, or *")

	f.IntVarP(&s.contextSize, "ctx-size", "c", 0, "`tokens` in the KV pool, which all requests share (default: the model's, up to 32768, within free memory)")
	f.IntVar(&s.parallel, "parallel", 4, "sequences that run at once")
	f.IntVar(&s.maxQueue, "max-queue", 256, "requests that may wait; more get a 429")
	f.IntVarP(&s.threads, "threads", "t", 0, "CPU threads (default: the physical cores that the process may use)")
	f.IntVarP(&s.batchSize, "batch-size", "b", 512, "most `tokens` in one step")
	f.StringVar(&s.flashAttention, "flash-attn", "auto", "flash attention: `on`, off, or auto for on with a GPU or our own kernels")
	f.BoolVar(&s.noMap, "no-mmap", false, "always read the weights into memory instead of mapping the file")
	f.BoolVar(&s.ownKernels, "own-kernels", true, "use Verbatim's CPU kernels instead of the engine's, where the CPU has AVX2")
	f.BoolVar(&s.speculate, "speculate", true, "guess tokens from the prompt and output, where that is faster")

	s.gpuLayers = automatic
	f.Var(&s.gpuLayers, "gpu-layers", "`layers` to put on GPUs: a number, all, or auto for as many as fit")
	f.Var(&s.split, "tensor-split", "each GPU's `shares` of the layers, such as 3,1 (default: by free memory)")
	f.IntVar(&s.mainGPU, "main-gpu", automatic, "`index` of the one GPU to use, or with --tensor-split of the main one; -1 uses all")
	f.BoolVar(&s.expertsOnCPU, "cpu-moe", false, "keep the experts of a mixture on the CPU")
	f.StringVar(&s.backendDir, "backend-dir", "", "`folder` of back ends to load (default: lib beside the program)")
	f.BoolVar(&s.listDevices, "list-devices", false, "print the devices and exit")

	f.StringVar(&s.keyType, "cache-type-k", "f16", "`type` of cached keys: "+strings.Join(cacheTypes, ", "))
	f.StringVar(&s.valueType, "cache-type-v", "f16", "`type` of cached values")
	f.Int64Var(&s.cacheRAM, "cache-ram", automatic, "`MiB` for prompts that have left the pool; -1 is a quarter of free memory, up to 8192")
	f.StringVar(&s.cacheDir, "cache-dir", "", "`folder` that keeps prompts across restarts")
	f.Int64Var(&s.cacheDisk, "cache-disk", 16384, "`MiB` that the cache folder may hold")

	f.StringVar(&s.templateFile, "chat-template-file", "", "Jinja `file` to use instead of the model's template")
	f.StringVar(variables, "chat-template-kwargs", "", "`JSON` object of template variables that requests may override")
	f.StringVar(&s.toolParser, "tool-parser", "", "tool `format` (default: detected): "+strings.Join(toolparsers.Names(), ", "))
	f.StringVar(&s.reasoningField, "reasoning-field", "reasoning_content", "`field` for reasoning in chat completions: reasoning_content or reasoning")

	f.DurationVar(&s.keepAlive, "sse-keep-alive", 10*time.Second, "silence after which a stream gets a keep-alive")
	f.DurationVar(&s.drain, "drain-timeout", 5*time.Second, "time that replies get to finish after SIGTERM")
	f.BoolVarP(&s.verbose, "verbose", "v", false, "also log the engine's messages and every probe")
	f.BoolVar(&s.version, "version", false, "print the version and exit")
	f.BoolVarP(&s.help, "help", "h", false, "print this help and exit")
	return f
}

func usage() string {
	return "Verbatim serves a local GGUF model through the OpenAI and Anthropic APIs.\n\n" +
		"  server --model path.gguf\n  server --hf HuggingFaceTB/SmolLM2-360M-Instruct\n\n" +
		new(settings).flags(new(string)).FlagUsagesWrapped(120) +
		"\nEach flag is also an environment variable: --ctx-size is VERBATIM_CTX_SIZE. A flag wins over its variable.\n"
}

func parseSettings(args []string, getenv func(string) string) (*settings, error) {
	s := new(settings)
	variables := ""
	flags := s.flags(&variables)
	args = slices.Clone(args)
	for i, arg := range args {
		if name, _, _ := strings.Cut(arg, "="); otherNames[name] != "" {
			args[i] = otherNames[name] + arg[len(name):]
		} else if len(name) > 2 && name[0] == '-' && flags.Lookup(name[1:]) != nil { // as Go programs are called
			args[i] = "-" + arg
		}
	}
	if err := flags.Parse(args); err != nil {
		return nil, fmt.Errorf("%w (see --help)", err)
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q; name a model with --model or --hf", flags.Arg(0))
	}
	if s.help || s.version {
		return s, nil
	}
	if err := applyEnvironment(flags, getenv); err != nil {
		return nil, err
	}
	if s.listDevices {
		return s, nil
	}
	if variables != "" && json.Unmarshal([]byte(variables), &s.templateVariables) != nil {
		return nil, errors.New("--chat-template-kwargs must be a JSON object")
	}
	return s, s.check(flags)
}

func applyEnvironment(flags *pflag.FlagSet, getenv func(string) string) (err error) {
	namedModel := flags.Changed("model") || flags.Changed("hf")
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "VERBATIM_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := getenv(name)
		overridden := flag.Changed || namedModel && (flag.Name == "model" || flag.Name == "hf")
		if value == "" || overridden || flag.Name == "help" || flag.Name == "version" {
			return
		}
		if cause := flags.Set(flag.Name, value); cause != nil {
			err = fmt.Errorf("%s: %w", name, cause)
		}
	})
	return err
}

func (s *settings) check(flags *pflag.FlagSet) error {
	const most = 1 << 30
	within := func(name string, value, lowest, highest int64) error {
		if value < lowest || value > highest {
			return fmt.Errorf("--%s must be from %d to %d, not %d", name, lowest, highest, value)
		}
		return nil
	}
	among := func(name, value string, choices ...string) error {
		if !slices.Contains(choices, value) && flags.Changed(name) {
			return fmt.Errorf("--%s must be one of %s, not %q", name, strings.Join(choices, ", "), value)
		}
		return nil
	}
	switch {
	case (s.model == "") == (s.hub == ""):
		return errors.New("name one model, with --model FILE or --hf OWNER/REPO (see --help)")
	case flags.Changed("api-key") && (len(s.apiKeys) == 0 || slices.Contains(s.apiKeys, "")):
		return errors.New("--api-key is empty")
	case s.keepAlive <= 0 || s.drain < 0:
		return errors.New("--sse-keep-alive must be positive, and --drain-timeout not negative")
	}
	return cmp.Or(
		within("port", int64(s.port), 0, 65535),
		within("ctx-size", int64(s.contextSize), 0, 1<<24),
		within("parallel", int64(s.parallel), 1, 255),
		within("max-queue", int64(s.maxQueue), 0, most),
		within("threads", int64(s.threads), -1, 512),
		within("batch-size", int64(s.batchSize), 1, 1<<16),
		within("main-gpu", int64(s.mainGPU), automatic, most),
		within("cache-ram", s.cacheRAM, automatic, most),
		within("cache-disk", s.cacheDisk, 1, most),
		among("cache-type-k", s.keyType, cacheTypes...),
		among("cache-type-v", s.valueType, cacheTypes...),
		among("flash-attn", s.flashAttention, "on", "off", "auto"),
		among("reasoning-field", s.reasoningField, "reasoning_content", "reasoning"),
		among("tool-parser", s.toolParser, toolparsers.Names()...),
	)
}
