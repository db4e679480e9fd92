// Package convert turns a Hugging Face checkpoint of safetensors into a GGUF file.
package convert

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"verbatim/internal/gguf"
)

// Version must rise whenever the same checkpoint would convert to a different file.
const Version = 1

// Source is a checkpoint's repository.
type Source struct {
	Files []string
	// Get returns the local path of one of Files, which it may first have to download.
	Get func(name string) (string, error)
}

func (s Source) has(name string) bool { return slices.Contains(s.Files, name) }

// read returns a file's content, or nil where the repository has no such file.
func (s Source) read(name string) ([]byte, error) {
	if !s.has(name) {
		return nil, nil
	}
	path, err := s.Get(name)
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// optional decodes a JSON file, if the repository has it.
func (s Source) optional(name string, into any) error {
	data, err := s.read(name)
	if err != nil || data == nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (s Source) required(name string, into any) error {
	if !s.has(name) {
		return unsupported("a checkpoint without %s", name)
	}
	return s.optional(name, into)
}

func unsupported(format string, args ...any) error {
	return fmt.Errorf("cannot convert %s: choose a repository with GGUF files", fmt.Sprintf(format, args...))
}

// Plan is all that a conversion knows before it has the weights.
type Plan struct {
	Quant string // the type of the large tensors, as file names spell it
	// Projector is the plan of a second file, with which the model sees, or nil.
	Projector *Plan

	source       Source
	architecture string
	fields       []gguf.Field
	weights      []weight
	computed     []gguf.Tensor
	prefix       string   // which a checkpoint may put before the names of its tensors
	ignored      []string // parts of the names of tensors that the engine has no use for
	stored       map[string]storedTensor
}

// weight is a tensor that the checkpoint must have.
type weight struct {
	from, to string
	shape    []int
	kind     gguf.Type
	rotary   int // the length of a head whose rows need interleaving, or zero
	half     half
}

// half tells which rows of each stored matrix a weight takes, where a checkpoint fuses two matrices in one.
type half int

const (
	notFused half = iota
	upperHalf
	lowerHalf
)

// storedShape returns the shape of the checkpoint's tensor.
func (w weight) storedShape() []int {
	shape := slices.Clone(w.shape)
	if w.half != notFused {
		shape[len(shape)-2] *= 2
	}
	return shape
}

// planners has an entry for each model_type that converts.
var planners = map[string]func(*Plan, config) error{
	"bert":             (*Plan).planBERT,
	"granite":          (*Plan).planGranite,
	"granitemoe":       (*Plan).planGranite,
	"granitemoehybrid": (*Plan).planGranite,
	"idefics3":         (*Plan).planIdefics,
	"llama":            (*Plan).planLlama,
	"qwen2":            (*Plan).planLlama,
	"qwen3":            (*Plan).planLlama,
}

// NewPlan reads a checkpoint's small files, and refuses one that it cannot convert faithfully.
func NewPlan(name string, source Source) (*Plan, error) {
	var c config
	if err := source.required("config.json", &c); err != nil {
		return nil, err
	}
	planModel, ok := planners[c.ModelType]
	if !ok {
		return nil, unsupported("the model type %q, only %s", c.ModelType, strings.Join(slices.Sorted(maps.Keys(planners)), ", "))
	}
	switch c.ModelType {
	case "granitemoehybrid":
		c.InnerWidth = c.SharedWidth
	case "idefics3":
		c = c.textPart()
	}
	if err := c.check(); err != nil {
		return nil, err
	}
	p := &Plan{source: source, architecture: c.architecture()}
	p.set("general.architecture", p.architecture)
	p.set("general.name", name)
	p.set("general.quantization_version", uint32(2))
	p.setOwn("context_length", uint32(c.Positions))
	p.setOwn("embedding_length", uint32(c.Width))
	p.setOwn("feed_forward_length", uint32(c.InnerWidth))
	p.setOwn("block_count", uint32(c.Layers))
	p.setOwn("attention.head_count", uint32(c.Heads))
	if err := planModel(p, c); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Plan) set(key string, value any) {
	p.fields = append(p.fields, gguf.Field{Key: key, Value: value})
}

// setOwn sets a field that stands under the architecture's name.
func (p *Plan) setOwn(key string, value any) { p.set(p.architecture+"."+key, value) }

// need adds a layer's weight and, if it has one, its bias, which stays at full precision.
func (p *Plan) need(w weight, biased bool) {
	from, to := w.from, w.to
	if block, _ := w.kind.Block(); w.shape[len(w.shape)-1]%block != 0 {
		w.kind = gguf.F16
	}
	w.from = from + ".weight"
	w.to = to + ".weight"
	p.weights = append(p.weights, w)
	if biased {
		p.weights = append(p.weights, weight{from: from + ".bias", to: to + ".bias", shape: w.shape[:1], kind: gguf.F32, rotary: w.rotary})
	}
}

// FetchWeights gets the weights and checks them against the plan. It returns the bytes that Write will read.
func (p *Plan) FetchWeights() (size int64, err error) {
	all, err := readCheckpoint(p.source)
	if err != nil {
		return 0, err
	}
	p.stored = map[string]storedTensor{}
	oldNames := strings.NewReplacer("LayerNorm.gamma", "LayerNorm.weight", "LayerNorm.beta", "LayerNorm.bias")
	for name, tensor := range all {
		p.stored[oldNames.Replace(strings.TrimPrefix(name, p.prefix))] = tensor
	}
	left := maps.Clone(p.stored)
	for _, w := range p.weights {
		tensor, ok := p.stored[w.from]
		if !ok {
			return 0, fmt.Errorf("the checkpoint lacks the tensor %s", w.from)
		}
		if err := tensor.check(w.storedShape()); err != nil {
			return 0, fmt.Errorf("tensor %s: %w", w.from, err)
		}
		size += tensor.size()
		delete(left, w.from)
	}
	for _, name := range slices.Sorted(maps.Keys(left)) {
		if !slices.ContainsFunc(p.ignored, func(part string) bool { return strings.Contains(name, part) }) {
			return 0, unsupported("a checkpoint with the tensor %q", name)
		}
	}
	return size, nil
}

// Write writes the GGUF file, holding one converted tensor in memory at a time. It reports the bytes
// read so far after each. FetchWeights must have succeeded.
func (p *Plan) Write(ctx context.Context, out io.Writer, report func(done int64)) error {
	if p.stored == nil {
		return errors.New("the weights have not been fetched")
	}
	tensors := slices.Clone(p.computed)
	var done int64
	for _, w := range p.weights {
		tensors = append(tensors, gguf.Tensor{Name: w.to, Shape: w.shape, Type: w.kind, Data: func() ([]byte, error) {
			stored := p.stored[w.from]
			data, err := w.encode(ctx, stored)
			done += stored.size()
			report(done)
			return data, err
		}})
	}
	return gguf.Write(out, p.fields, tensors)
}
