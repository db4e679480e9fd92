// Package config holds the server's settings, as flags, files or an embedding program gave them. Its errors
// name a setting by its flag.
package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"verbatim/internal/chat"
	"verbatim/internal/flash"
	"verbatim/models"
	"verbatim/toolparsers"
)

// Automatic asks for a value to be fitted to the machine.
const Automatic = -1

// CacheTypes are the types of cached keys and values.
var CacheTypes = []string{"bf16", "f16", "f32", "q4_0", "q8_0"}

// The values of --engine.
const (
	AnyEngine     = "auto"
	BundledEngine = "bundled"
	AddedEngine   = "added"
)

// Override puts the tensors whose names match a regular expression on the device of a name.
type Override struct{ Pattern, Device string }

// Model holds all that decides how one model is served.
type Model struct {
	Name string // empty for the file's
	Path string
	Hub  string // a Hugging Face reference, which gives the Path

	Projector Projector
	Adapters  []Adapter
	// DraftPath is a small model that drafts for this one. DraftHub gives it, as Hub does Path.
	DraftPath, DraftHub string

	ContextSize, Parallel, Threads, BatchSize, MaxQueue int
	PassSize                                            int // zero for BatchSize
	KeyType, ValueType                                  string
	FlashAttention                                      flash.Setting
	NoMap, Speculate, OwnKernels                        bool

	Engine             string
	BackendDir         string
	RPC                []string // the addresses of servers
	GPULayers, MainGPU int
	Split              []float32
	ExpertsOnCPU       bool
	CPUExpertLayers    int
	Overrides          []Override

	CacheRAM, CacheDisk int64 // MiB
	CacheDir            string

	TemplateFile, ToolParser, ReasoningField string
	TemplateVariables                        map[string]json.RawMessage
	ReasoningBudget                          int // negative for none
	Thinking                                 *bool
	HideSchema                               bool
	Pooling                                  string // empty for the file's

	// These are defaults for requests, from flags.
	Defaults    chat.Sampling
	MaxTokens   *int
	DefaultStop []string

	KeepAlive   time.Duration // the silence after which a stream gets a keep-alive
	IdleTimeout time.Duration // after which it is unloaded; zero for never

	// These are defaults for requests, which only a model from Ollama's store has.
	System   string
	Stop     []string
	Sampling models.Sampling
}

// DefaultModel returns the settings of a model for which nothing was said.
func DefaultModel() Model {
	return Model{
		Parallel: 4, BatchSize: 512, MaxQueue: 256,
		KeyType: "f16", ValueType: "f16", FlashAttention: flash.Auto,
		Speculate: true, OwnKernels: true,
		Engine: AnyEngine, GPULayers: Automatic, MainGPU: Automatic, CPUExpertLayers: Automatic,
		CacheRAM: Automatic, CacheDisk: 16384,
		ReasoningField: "reasoning_content", ReasoningBudget: -1, KeepAlive: 10 * time.Second,
	}
}

// most bounds the settings that have no natural limit.
const most = 1 << 30

// Check returns the first setting that is out of range.
func (m *Model) Check() error {
	if m.KeepAlive <= 0 {
		return errors.New("--sse-keep-alive must be positive")
	}
	if m.IdleTimeout < 0 {
		return errors.New("--idle-timeout must not be negative; 0 keeps models loaded")
	}
	if !m.Speculate && m.DraftPath+m.DraftHub != "" {
		return errors.New("a draft model is of no use with --speculate=false")
	}
	if m.Pooling != "" {
		if err := among("pooling", m.Pooling, "mean", "cls", "last", "rank"); err != nil {
			return err
		}
	}
	if m.ToolParser != "" {
		if err := among("tool-parser", m.ToolParser, toolparsers.Names()...); err != nil {
			return err
		}
	}
	return cmp.Or(
		within("ctx-size", m.ContextSize, 0, 1<<24),
		within("parallel", m.Parallel, 1, 255),
		within("max-queue", m.MaxQueue, 0, most),
		within("threads", m.Threads, -1, 512),
		within("batch-size", m.BatchSize, 1, 1<<16),
		within("ubatch-size", m.PassSize, 0, 1<<16),
		within("image-max-tokens", m.Projector.MaxTokens, -1, 1<<16),
		within("image-min-tokens", m.Projector.MinTokens, -1, cmp.Or(max(0, m.Projector.MaxTokens), 1<<16)),
		within("n-cpu-moe", m.CPUExpertLayers, Automatic, most),
		among("engine", m.Engine, AnyEngine, BundledEngine, AddedEngine),
		within("main-gpu", m.MainGPU, Automatic, most),
		within("reasoning-budget", m.ReasoningBudget, -1, most),
		within("cache-ram", m.CacheRAM, Automatic, most),
		within("cache-disk", m.CacheDisk, 1, most),
		among("cache-type-k", m.KeyType, CacheTypes...),
		among("cache-type-v", m.ValueType, CacheTypes...),
		among("flash-attn", string(m.FlashAttention), "on", "off", "auto"),
		among("reasoning-field", m.ReasoningField, "reasoning_content", "reasoning"),
	)
}

func within[T int | int64](flag string, value, lowest, highest T) error {
	if value < lowest || value > highest {
		return fmt.Errorf("--%s must be from %d to %d, not %d", flag, lowest, highest, value)
	}
	return nil
}

func among(flag, value string, choices ...string) error {
	if !slices.Contains(choices, value) {
		return fmt.Errorf("--%s must be one of %s, not %q", flag, strings.Join(choices, ", "), value)
	}
	return nil
}
