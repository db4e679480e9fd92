package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"verbatim/internal/chat"
	"verbatim/internal/chat/prompt"
	"verbatim/internal/machine"
	"verbatim/models"
	"verbatim/runtime"
	"verbatim/runtime/llama"
)

// loaded is a model that is ready to serve.
type loaded struct {
	service *chat.Service
	info    *models.Info
	backEnd string
	// close saves the cache. The model itself is never freed: a handler that has outlived the drain may
	// still be tokenizing, and the process is about to end.
	close func()
}

func load(ctx context.Context, s *settings) (*loaded, error) {
	info, err := locate(ctx, s)
	if err != nil {
		return nil, err
	}
	config := chat.Config{
		Name: cmp.Or(s.alias, modelName(info.Files[0])), Architecture: info.Architecture,
		ToolParser: s.toolParser, Variables: s.templateVariables, KeepAlive: s.keepAlive,
		Sampling: chat.Sampling{
			Temperature: info.Sampling.Temperature, TopP: info.Sampling.TopP, MinP: info.Sampling.MinP, TopK: info.Sampling.TopK,
			RepeatPenalty: info.Sampling.RepeatPenalty, RepeatLastN: info.Sampling.RepeatLastN,
		},
	}
	config.Template, config.ToolTemplate, err = templates(s, info)
	if err != nil {
		return nil, err
	}
	plan, err := place(s, info)
	if err != nil {
		return nil, err
	}
	model, err := llama.Load(info.Files[0], llama.ModelOptions{
		ControlTokens: info.ControlTokens, Map: plan.MapWeights && !s.noMap, Kernels: s.ownKernels, Rearrange: gainsFromRearranging(info),
		GPUs: plan.gpus, GPULayers: plan.GPULayers, Split: plan.Split, MainGPU: plan.mainGPU, ExpertsOnCPU: s.expertsOnCPU,
	})
	if err != nil {
		return nil, err
	}
	options := llama.ContextOptions{
		Cells: plan.ContextSize, Slots: s.parallel, BatchSize: s.batchSize, Threads: cmp.Or(max(0, s.threads), machine.Cores()),
		KeyType: s.keyType, ValueType: s.valueType, FlashAttention: s.flashAttention == "on", PreferFlash: s.flashAttention == "auto",
	}
	l := &loaded{info: info}
	config.Kind = info.Kind
	config.Vocabulary = model.Vocabulary()
	config.ContextSize = plan.ContextSize
	if info.Kind == models.Generative {
		config.Scheduler, err = newScheduler(s, info, plan, model, options)
	} else {
		options.Slots = embeddingSlots
		var embedder *llama.Embedder
		if embedder, err = model.NewEmbedder(options, info.Kind == models.Reranking); err != nil {
			return nil, err
		}
		config.Width = embedder.Width()
		config.RerankTemplate = model.RerankTemplate()
		config.Scheduler, err = runtime.NewEmbeddingScheduler(embedder, runtime.Config{MaxQueue: s.maxQueue})
	}
	if err != nil {
		return nil, err
	}
	l.close = config.Scheduler.Close
	l.service, err = chat.New(config)
	if err != nil {
		return nil, err
	}
	// Warnings come last, so that a start that fails prints only its cause.
	l.backEnd = describeBackEnd(plan, info, options.Threads)
	if model.UsesKernels() {
		l.backEnd += " with Verbatim's kernels"
	}
	if doubt := model.TokenizerDoubt(); doubt != "" {
		slog.Warn(doubt)
	}
	warnAbout(s, info, plan)
	return l, nil
}

// gainsFromRearranging reports whether the engine's rearranged kernels cover more of a model than ours would:
// they also take three more types, and a mixture's experts.
func gainsFromRearranging(info *models.Info) bool {
	sizes := info.BytesByType
	hasExperts := slices.ContainsFunc(info.Layers, func(layer models.Layer) bool { return layer.ExpertBytes > 0 })
	return hasExperts || sizes["Q4_0"]+sizes["Q2_K"]+sizes["IQ4_NL"] > sizes["Q4_K"]
}

// embeddingSlots is the most inputs in one batch of embeddings.
const embeddingSlots = 32

func locate(ctx context.Context, s *settings) (info *models.Info, err error) {
	path := s.model
	if s.hub != "" {
		path, err = models.Fetch(ctx, s.hub, os.Stderr)
		if err != nil {
			return nil, err
		}
	}
	return models.Inspect(path)
}

var fileEnding = regexp.MustCompile(`(?i)(-\d{5}-of-\d{5})?\.gguf$`)

func modelName(path string) string { return fileEnding.ReplaceAllString(filepath.Base(path), "") }

func templates(s *settings, info *models.Info) (plain, withTools string, err error) {
	if s.templateFile == "" {
		return cmp.Or(info.ChatTemplate, prompt.ChatML), info.ToolTemplate, nil
	}
	source, err := os.ReadFile(s.templateFile)
	if err != nil {
		return "", "", fmt.Errorf("--chat-template-file: %w", err)
	}
	// Jinja itself reads CRLF as LF.
	plain = strings.ReplaceAll(strings.TrimPrefix(string(source), "\uFEFF"), "\r\n", "\n")
	if strings.TrimSpace(plain) == "" {
		return "", "", fmt.Errorf("--chat-template-file: %s is empty", s.templateFile)
	}
	return plain, "", nil
}

func warnAbout(s *settings, info *models.Info, plan placement) {
	if info.Kind == models.Generative && info.ChatTemplate == "" && s.templateFile == "" {
		slog.Warn("the model has no chat template, so ChatML is used; --chat-template-file gives it another")
	}
	if info.ContextLength > 0 && plan.ContextSize > info.ContextLength {
		slog.Warn("the context is longer than the model was trained for, so it may answer long prompts badly", "trained", info.ContextLength)
	}
	if plan.Shortened {
		slog.Warn("the context is shortened to fit free memory; --ctx-size sets it", "tokens", plan.ContextSize)
	}
}

func newScheduler(s *settings, info *models.Info, plan placement, model *llama.Model, options llama.ContextOptions) (*runtime.Scheduler, error) {
	engine, err := model.NewContext(options)
	if err != nil {
		return nil, err
	}
	cache := runtime.CacheConfig{RAMBytes: plan.CacheBytes, Dir: s.cacheDir, DiskBytes: s.cacheDisk << 20, TokenBytes: plan.TokenBytes}
	if s.cacheDir != "" {
		options.FlashAttention = engine.FlashAttention()
		cache.Key, err = cacheKey(info, options)
		if err != nil {
			return nil, err
		}
	}
	return runtime.NewScheduler(engine, runtime.Config{MaxQueue: s.maxQueue, Speculate: s.speculate, Cache: cache})
}

// cacheKey names all that a saved state depends on. A model is known by the size, time and first bytes of its
// files: hashing the weights would take longer than loading them, and two fine-tunes may differ nowhere else.
func cacheKey(info *models.Info, options llama.ContextOptions) (string, error) {
	identity := sha256.New()
	for _, path := range info.Files {
		if err := identify(identity, path); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%x %s k=%s v=%s flash=%t", identity.Sum(nil), llama.Version(), options.KeyType, options.ValueType, options.FlashAttention), nil
}

func identify(w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	stat, err := file.Stat()
	if err != nil {
		return err
	}
	fmt.Fprintln(w, stat.Size(), stat.ModTime().UnixNano())
	_, err = io.Copy(w, io.LimitReader(file, 1<<20))
	return err
}
