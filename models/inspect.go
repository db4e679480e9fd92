// Package models finds, downloads, inspects and sizes GGUF models.
package models

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"verbatim/internal/gguf"
)

// Kind is what a model is for.
type Kind int

// The kinds of model.
const (
	Generative Kind = iota // continues text
	Embedding              // turns a text into a vector
	Reranking              // scores a document against a query
)

// String returns the kind in lower case.
func (k Kind) String() string {
	switch k {
	case Embedding:
		return "embedding"
	case Reranking:
		return "reranking"
	default:
		return "generative"
	}
}

// Sampling holds the values that a model's makers recommend. One that the file lacks, or gives out of
// range, is nil.
type Sampling struct {
	Temperature, TopP, MinP, RepeatPenalty *float32
	TopK, RepeatLastN                      *int
}

// Info describes a model, as its header does.
type Info struct {
	Files              []string // all parts; Files[0] is what the engine opens
	Name, Architecture string
	ContextLength      int // that the model was trained for
	Kind               Kind
	ChatTemplate       string
	ToolTemplate       string  // the template for requests with tools, where the model has a separate one
	ControlTokens      []int32 // ascending ids that the file types as control or unknown
	SuppressedTokens   []int32 // ids that the model must never write
	Sampling           Sampling
	Parameters         int64
	Quantization       string // such as Q4_K_M
	WeightBytes        int64
	BytesByType        map[string]int64 // of the weights, by ggml's names such as Q4_K

	// What fitting the model to a GPU needs.
	Layers                []Layer
	OutputBytes           int64 // of the matrix that gives the logits
	Width, VocabularySize int
	Experts               int // of each layer of a mixture
}

// Layer gives the sizes of one block of a model.
type Layer struct {
	WeightBytes        int64
	ExpertBytes        int64 // the part of WeightBytes that belongs to a mixture's experts
	CacheBytesPerToken int64 // at f16; zero if it is recurrent, or reads another layer's cache
	Window             int   // the tokens that it attends to, or zero for all
}

// CacheBytesPerToken returns the size of the keys and values that one token of context takes at f16.
// It is an upper bound for sliding windows, and zero for recurrent models and encoders.
func (i *Info) CacheBytesPerToken() (total int64) {
	for _, layer := range i.Layers {
		total += layer.CacheBytesPerToken
	}
	return total
}

// Inspect reads the header of a GGUF model, which may be named by any of its parts, and checks that the
// model is whole and free of the known faults that abort the engine. It reads no weights. An error is
// one line that names the file and the cause.
func Inspect(path string) (*Info, error) {
	files, parts, err := readParts(path)
	if err != nil {
		return nil, err
	}
	info, err := describe(parts)
	if err != nil {
		return nil, fileError(files[0], err)
	}
	info.Files = files
	return info, nil
}

func fileError(path string, predicate error) error {
	return fmt.Errorf("model file %q %w", path, predicate)
}

// readParts returns the names and headers of all parts of the model that path belongs to.
func readParts(path string) ([]string, []*gguf.File, error) {
	named, err := gguf.Read(path)
	if err != nil {
		return nil, nil, fileError(path, err)
	}
	count, _ := named.Int("split.count")
	if count <= 1 {
		return []string{path}, []*gguf.File{named}, nil
	}
	files := gguf.Parts(path)
	if int64(len(files)) != count {
		return nil, nil, fileError(path, fmt.Errorf(
			"is one of %d parts, whose names must end like -00001-of-%05d.gguf", count, count))
	}
	parts := make([]*gguf.File, count)
	for i, file := range files {
		parts[i] = named
		if file != path {
			parts[i], err = gguf.Read(file)
			if err != nil {
				return nil, nil, fileError(file, fmt.Errorf("(part %d of %d) %w", i+1, count, err))
			}
		}
		if number, ok := parts[i].Int("split.no"); !ok || number != int64(i) {
			return nil, nil, fileError(file, fmt.Errorf("is not part %d of %d, as its name says", i+1, count))
		}
	}
	return files, parts, nil
}

// ErrNotAModel is wrapped by the errors of Inspect for a sound GGUF file that holds something else, such as an
// adapter or a projector.
var ErrNotAModel = errors.New("not a model")

type otherContent string

func (o otherContent) Error() string { return string(o) }
func (otherContent) Unwrap() error   { return ErrNotAModel }

func describe(parts []*gguf.File) (*Info, error) {
	meta := parts[0].Metadata
	shape := shape{meta, meta.Text("general.architecture")}
	switch {
	case shape.architecture == "":
		return nil, otherContent("is not a model: it names no architecture")
	case shape.architecture == "clip":
		return nil, otherContent("is a multimodal projector (mmproj), not a language model")
	case meta.Text("general.type") == "adapter":
		return nil, otherContent("is a LoRA adapter, not a whole model")
	}
	tensors, weightBytes, err := listTensors(parts)
	err = cmp.Or(err, shape.check(), checkVocabulary(meta))
	if err != nil {
		return nil, fmt.Errorf("is corrupt: %w", err)
	}
	return &Info{
		Name:             meta.Text("general.name"),
		Architecture:     shape.architecture,
		ContextLength:    int(shape.number("context_length", 0)),
		Kind:             shape.kind(tensors),
		ChatTemplate:     meta.Text("tokenizer.chat_template"),
		ToolTemplate:     meta.Text("tokenizer.chat_template.tool_use"),
		ControlTokens:    controlTokens(meta),
		SuppressedTokens: suppressedTokens(meta),
		Experts:          int(shape.number("expert_count", 0)),
		Sampling:         readSampling(meta),
		Parameters:       countParameters(parts),
		Quantization:     gguf.Quantization(meta, bytesByType(parts)),
		WeightBytes:      weightBytes,
		BytesByType:      bytesByType(parts),
		Layers:           shape.layers(tensors),
		OutputBytes:      cmp.Or(tensors["output.weight"], tensors["token_embd.weight"]),
		Width:            int(shape.number("embedding_length", 0)),
		VocabularySize:   meta["tokenizer.ggml.tokens"].Len,
	}, nil
}

func suppressedTokens(meta gguf.Metadata) (tokens []int32) {
	for _, token := range meta["tokenizer.ggml.suppress_tokens"].EachInt {
		tokens = append(tokens, int32(token))
	}
	return tokens
}

func listTensors(parts []*gguf.File) (sizes map[string]int64, size int64, err error) {
	sizes = map[string]int64{}
	for _, part := range parts {
		for _, tensor := range part.Tensors {
			if _, twice := sizes[tensor.Name]; twice {
				return nil, 0, fmt.Errorf("tensor %.80q appears twice", tensor.Name)
			}
			sizes[tensor.Name] = tensor.Bytes
			size += tensor.Bytes
		}
	}
	if want, ok := parts[0].Int("split.tensors.count"); ok && len(parts) > 1 && want != int64(len(sizes)) {
		return nil, 0, fmt.Errorf("its parts hold %d tensors instead of %d", len(sizes), want)
	}
	return sizes, size, nil
}

func countParameters(parts []*gguf.File) (count int64) {
	for _, part := range parts {
		for _, tensor := range part.Tensors {
			count += tensor.Weights
		}
	}
	return count
}

func bytesByType(parts []*gguf.File) map[string]int64 {
	sizes := map[string]int64{}
	for _, part := range parts {
		for _, tensor := range part.Tensors {
			sizes[tensor.Type] += tensor.Bytes
		}
	}
	return sizes
}

func readSampling(meta gguf.Metadata) Sampling {
	const tiny = math.SmallestNonzeroFloat32
	return Sampling{
		Temperature:   recommended[float32](meta, "temp", 0, math.MaxFloat32),
		TopP:          recommended[float32](meta, "top_p", tiny, 1),
		MinP:          recommended[float32](meta, "min_p", 0, 1),
		RepeatPenalty: recommended[float32](meta, "penalty_repeat", tiny, math.MaxFloat32),
		TopK:          recommended[int](meta, "top_k", 0, math.MaxInt32),
		RepeatLastN:   recommended[int](meta, "penalty_last_n", -1, math.MaxInt32),
	}
}

func recommended[T int | float32](meta gguf.Metadata, name string, low, high float64) *T {
	if value, ok := meta.Float("general.sampling." + name); ok && value >= low && value <= high {
		return new(T(value))
	}
	return nil
}
