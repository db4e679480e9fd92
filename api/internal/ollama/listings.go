package ollama

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
	"verbatim/internal/gguf"
	"verbatim/internal/serving"
	"verbatim/models"
)

// listings serves the routes that describe models. None of them loads one.
type listings struct {
	directory serving.Directory
	reading   chan struct{} // lets one request at a time hold a file's header, which takes megabytes
}

type details struct {
	ParentModel       string   `json:"parent_model"`
	Format            string   `json:"format"`
	Family            string   `json:"family"`
	Families          []string `json:"families"`
	ParameterSize     string   `json:"parameter_size"`
	QuantizationLevel string   `json:"quantization_level"`
}

func detailsOf(info *models.Info) details {
	if info == nil {
		return details{Format: "gguf", Families: []string{}}
	}
	size := fmt.Sprintf("%.2fM", float64(info.Parameters)/1e6)
	if info.Parameters >= 1e9 {
		size = fmt.Sprintf("%.1fB", float64(info.Parameters)/1e9)
	}
	return details{Format: "gguf", Family: info.Architecture, Families: []string{info.Architecture}, ParameterSize: size, QuantizationLevel: info.Quantization}
}

type listed struct {
	Name    string  `json:"name"`
	Model   string  `json:"model"`
	Size    int64   `json:"size"`
	Digest  string  `json:"digest"`
	Details details `json:"details"`
}

// listedOf makes a digest that changes with the file, but is not its hash: that would take minutes.
func listedOf(model serving.Model) listed {
	l := listed{Name: taggedName(model), Model: taggedName(model), Details: detailsOf(model.Info)}
	if model.Info != nil {
		l.Size = model.Info.WeightBytes
	}
	l.Digest = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendln(nil, model.Name, l.Size, model.Modified.UnixNano())))
	return l
}

func (l *listings) tags(c *gin.Context) {
	type entry struct {
		listed
		ModifiedAt time.Time `json:"modified_at"`
	}
	entries := []entry{}
	for _, model := range l.directory.List() {
		entries = append(entries, entry{listedOf(model), model.Modified})
	}
	wire.JSON(c, http.StatusOK, map[string][]entry{"models": entries})
}

func (l *listings) running(c *gin.Context) {
	type entry struct {
		listed
		ExpiresAt     time.Time `json:"expires_at"`
		SizeVRAM      int64     `json:"size_vram"`
		ContextLength int       `json:"context_length"`
	}
	entries := []entry{}
	for _, model := range l.directory.List() {
		if model.Status != serving.Ready {
			continue
		}
		e := entry{listedOf(model), model.Expires, model.Usage.GPU, model.ContextSize}
		e.Size = max(e.Size, model.Usage.Total)
		if e.ExpiresAt.IsZero() { // Ollama's way to say never
			e.ExpiresAt = time.Now().Add(math.MaxInt64)
		}
		entries = append(entries, e)
	}
	wire.JSON(c, http.StatusOK, map[string][]entry{"models": entries})
}

type shown struct {
	Parameters   string         `json:"parameters"`
	Template     string         `json:"template"`
	System       string         `json:"system,omitempty"`
	Details      details        `json:"details"`
	ModelInfo    map[string]any `json:"model_info"`
	Capabilities []string       `json:"capabilities"`
	ModifiedAt   time.Time      `json:"modified_at"`
}

func (l *listings) show(c *gin.Context) {
	body := wire.Read(c).Object()
	if err := body.Err(); err != nil {
		fail(c, err)
	} else if reply, err := l.describe(c.Request.Context(), nameIn(body)); err != nil {
		fail(c, err)
	} else {
		wire.JSON(c, http.StatusOK, reply)
	}
}

func (l *listings) describe(ctx context.Context, name string) (*shown, error) {
	model, err := l.directory.Find(name, serving.AnyModel)
	if err != nil {
		return nil, err
	}
	select {
	case l.reading <- struct{}{}:
		defer func() { <-l.reading }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	features, err := l.directory.Features(model)
	if err != nil {
		return nil, err
	}
	metadata, err := metadataOf(model)
	if err != nil {
		return nil, err
	}
	return &shown{
		Parameters: fmt.Sprintf("num_ctx %d", model.ContextSize), Template: features.Template, System: features.System,
		Details: detailsOf(model.Info), ModelInfo: metadata, Capabilities: capabilitiesOf(model, features), ModifiedAt: model.Modified,
	}, nil
}

// capabilitiesOf gives a reranker one that Ollama does not have, so that no client takes it for an embedder.
func capabilitiesOf(model serving.Model, features chat.Features) []string {
	kinds := map[models.Kind]string{models.Generative: "completion", models.Embedding: "embedding", models.Reranking: "reranking"}
	capabilities := []string{kinds[model.Info.Kind]}
	if model.Sees {
		capabilities = append(capabilities, "vision")
	}
	if features.Tools {
		capabilities = append(capabilities, "tools")
	}
	if features.Infill {
		capabilities = append(capabilities, "insert")
	}
	if features.Thinking {
		capabilities = append(capabilities, "thinking")
	}
	return capabilities
}

// metadataOf returns a file's single values. Its context length is the one that is served, since clients fill
// what it says, and no prompt is cut to fit.
func metadataOf(model serving.Model) (map[string]any, error) {
	if model.Info == nil {
		return nil, fmt.Errorf("the file of %s cannot be read", model.Name)
	}
	file, err := gguf.Read(model.Info.Files[0])
	if err != nil {
		return nil, fmt.Errorf("the file of %s %w", model.Name, err)
	}
	values := map[string]any{}
	for key := range file.Metadata {
		if value := file.Scalar(key); value != nil && !strings.HasPrefix(key, "tokenizer.chat_template") {
			values[key] = value
		}
	}
	values["general.parameter_count"] = model.Info.Parameters
	values[model.Info.Architecture+".context_length"] = model.ContextSize
	return values, nil
}
