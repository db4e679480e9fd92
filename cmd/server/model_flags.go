package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"verbatim/internal/config"
	"verbatim/internal/flash"
	"verbatim/toolparsers"
)

// addModelFlags adds the flags that may differ between models. Their defaults are what m holds.
func addModelFlags(f *pflag.FlagSet, m *config.Model) {
	f.IntVarP(&m.ContextSize, "ctx-size", "c", m.ContextSize, "`tokens` in the KV pool, which all requests share (default: the model's, up to 32768, within free memory)")
	f.Func("parallel", fmt.Sprintf("`sequences` that run at once (default %d)", m.Parallel), func(text string) (err error) {
		if m.Parallel, err = strconv.Atoi(text); m.Parallel == config.Automatic {
			m.Parallel = config.DefaultModel().Parallel
		}
		return err
	})
	f.IntVar(&m.MaxQueue, "max-queue", m.MaxQueue, "requests that may wait; more get a 429")
	f.IntVarP(&m.Threads, "threads", "t", m.Threads, "CPU threads (default: the physical cores that the process may use)")
	f.IntVarP(&m.BatchSize, "batch-size", "b", m.BatchSize, "most `tokens` in one step")
	f.IntVar(&m.PassSize, "ubatch-size", m.PassSize, "`tokens` of a step that are computed at once; fewer take less memory (default: all)")
	f.Func("flash-attn", "flash attention: `on`, off, or auto, the default, for on with a GPU or our own kernels", func(text string) error {
		setting, err := parseSwitch(text)
		m.FlashAttention = flash.Setting(setting)
		return err
	})
	f.BoolVar(&m.NoMap, "no-mmap", m.NoMap, "always read the weights into memory instead of mapping the file")
	f.BoolVar(&m.OwnKernels, "own-kernels", m.OwnKernels, "use Verbatim's CPU kernels instead of the engine's, where the CPU has AVX2")
	f.BoolVar(&m.Speculate, "speculate", m.Speculate, "draft tokens from the prompt and output, where that is faster")

	addAddonFlags(f, m)

	f.StringVar(&m.Engine, "engine", m.Engine, "which llama.cpp: bundled, added (by make engine), or `auto` for the added one if it starts")
	f.Var((*layerCount)(&m.GPULayers), "gpu-layers", "`layers` to put on GPUs: a number, all, or auto for as many as fit")
	f.Var((*shares)(&m.Split), "tensor-split", "each GPU's `shares` of the layers, such as 3,1 (default: by free memory)")
	f.IntVar(&m.MainGPU, "main-gpu", m.MainGPU, "`index` of the one GPU to use, or with --tensor-split of the main one; -1 uses all")
	f.BoolVar(&m.ExpertsOnCPU, "cpu-moe", m.ExpertsOnCPU, "keep the experts of a mixture on the CPU")
	f.IntVar(&m.CPUExpertLayers, "n-cpu-moe", m.CPUExpertLayers, "keep the experts of the first so many `layers` on the CPU; -1 keeps those that do not fit")
	f.Func("override-tensor", "put the tensors that match on a device: `PATTERN=DEVICE`,...", func(text string) error {
		overrides, err := parseOverrides(text)
		m.Overrides = slices.Concat(m.Overrides, overrides) // another model may share the array
		return err
	})
	f.Func("rpc", "also use the devices of llama.cpp's RPC servers, which have no authentication: `HOST:PORT`,...", func(text string) (err error) {
		m.RPC, err = parseAddresses(text)
		return err
	})
	f.StringVar(&m.BackendDir, "backend-dir", m.BackendDir, "`folder` of the bundled engine's back ends (default: lib beside the program)")

	f.StringVar(&m.KeyType, "cache-type-k", m.KeyType, "`type` of cached keys: "+strings.Join(config.CacheTypes, ", "))
	f.StringVar(&m.ValueType, "cache-type-v", m.ValueType, "`type` of cached values")
	f.Int64Var(&m.CacheRAM, "cache-ram", m.CacheRAM, "`MiB` for prompts that have left the pool; -1 is a quarter of free memory, up to 8192")
	f.StringVar(&m.CacheDir, "cache-dir", m.CacheDir, "`folder` that keeps prompts across restarts")
	f.Int64Var(&m.CacheDisk, "cache-disk", m.CacheDisk, "`MiB` that the cache folder may hold")

	f.StringVar(&m.TemplateFile, "chat-template-file", m.TemplateFile, "Jinja `file` to use instead of the model's template")
	f.Func("chat-template-kwargs", "`JSON` object of template variables that requests may override", func(text string) error {
		m.TemplateVariables = nil // another model may share the map
		if text != "" && json.Unmarshal([]byte(text), &m.TemplateVariables) != nil {
			return errors.New("must be a JSON object")
		}
		return nil
	})
	f.StringVar(&m.ToolParser, "tool-parser", m.ToolParser, "tool `format` (default: detected): "+strings.Join(toolparsers.Names(), ", "))
	f.StringVar(&m.ReasoningField, "reasoning-field", m.ReasoningField, "`field` for reasoning in chat completions: reasoning_content or reasoning")
	f.IntVar(&m.ReasoningBudget, "reasoning-budget", m.ReasoningBudget, "most `tokens` of reasoning, unless a request says; 0 turns thinking off, and -1 is no limit")
	f.BoolVar(&m.HideSchema, "no-schema-prompt", m.HideSchema, "do not show the model the schema that its answer is held to")
	f.StringVar(&m.Pooling, "pooling", m.Pooling, "how an embedding model makes one vector of a text: `mean`, cls, last or rank (default: as its file says)")
	addSamplingFlags(f, m)
	hidden(f, func(f *pflag.FlagSet) { addLlamaModelFlags(f, m) })
	f.DurationVar(&m.KeepAlive, "sse-keep-alive", m.KeepAlive, "silence after which a stream gets a keep-alive")
	f.DurationVar(&m.IdleTimeout, "idle-timeout", m.IdleTimeout, "time without requests after which a model is unloaded (default: never)")
}

// parseOverrides splits only at a comma that follows a device, since a pattern may hold one, as in \d{1,2}.
func parseOverrides(text string) (overrides []config.Override, err error) {
	for rest := strings.TrimSpace(text); rest != ""; {
		var override config.Override
		override.Pattern, rest, _ = strings.Cut(rest, "=")
		override.Device, rest, _ = strings.Cut(rest, ",")
		override = config.Override{Pattern: strings.TrimSpace(override.Pattern), Device: strings.TrimSpace(override.Device)}
		if override.Pattern == "" || override.Device == "" {
			return nil, errors.New("must be PATTERN=DEVICE, such as exps=CPU")
		}
		overrides = append(overrides, override)
	}
	return overrides, nil
}

func parseAddresses(text string) (addresses []string, err error) {
	for _, address := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		host, port, err := net.SplitHostPort(address)
		if number, _ := strconv.ParseUint(port, 10, 64); err != nil || host == "" || number == 0 || number > math.MaxUint16 {
			return nil, fmt.Errorf("%q is not HOST:PORT", address)
		}
		if !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses, nil
}

// layerCount is the value of --gpu-layers.
type layerCount int

func (n *layerCount) Type() string { return "layers" }

func (n *layerCount) String() string {
	if *n == config.Automatic {
		return "auto"
	}
	return strconv.Itoa(int(*n))
}

func (n *layerCount) Set(text string) error {
	count, err := strconv.Atoi(text)
	switch {
	case text == "auto":
		count = config.Automatic
	case text == "all":
		count = math.MaxInt32
	case err != nil || count < config.Automatic:
		return errors.New("must be a number, all or auto")
	}
	*n = layerCount(count)
	return nil
}

// shares is the value of --tensor-split.
type shares []float32

func (s *shares) Type() string   { return "shares" }
func (s *shares) String() string { return strings.Trim(fmt.Sprint(*s), "[]") }

func (s *shares) Set(text string) error {
	*s = nil
	for _, field := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == '/' || r == ' ' }) {
		share, err := strconv.ParseFloat(field, 32)
		if valid := err == nil && share >= 0 && share < 1e18; !valid {
			return fmt.Errorf("%q is not a share", field)
		}
		*s = append(*s, float32(share))
	}
	if cmp.Or(*s...) == 0 {
		return errors.New("some GPU must have a share")
	}
	return nil
}
