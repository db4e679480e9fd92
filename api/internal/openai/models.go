package openai

import (
	"net/http"
	"strings"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/wire"
	"verbatim/internal/serving"
	"verbatim/models"
)

// model gives the context size under the names that the clients of OpenRouter, vLLM and llama-server look for.
type model struct {
	ID            string      `json:"id"`
	Object        string      `json:"object"`
	Created       int64       `json:"created"`
	OwnedBy       string      `json:"owned_by"`
	ContextLength int         `json:"context_length"`
	MaxModelLen   int         `json:"max_model_len"`
	Meta          modelMeta   `json:"meta"`
	Kind          string      `json:"kind,omitempty"`
	Status        modelStatus `json:"status"`
	Architecture  modalities  `json:"architecture"`
}

// modalities has the shape that OpenRouter and llama-server give it.
type modalities struct {
	Input  []string `json:"input_modalities"`
	Output []string `json:"output_modalities"`
}

type modelMeta struct {
	ContextSize int `json:"n_ctx"`
}

// modelStatus has the shape that llama-server gives it.
type modelStatus struct {
	Value serving.Status `json:"value"`
}

type modelList struct {
	Object string  `json:"object"`
	Data   []model `json:"data"`
}

func modelOf(m serving.Model) model {
	described := model{
		ID: m.Name, Object: "model", Created: max(0, m.Modified.Unix()), OwnedBy: "verbatim",
		ContextLength: m.ContextSize, MaxModelLen: m.ContextSize, Meta: modelMeta{m.ContextSize}, Status: modelStatus{m.Status},
	}
	described.Architecture = modalities{Input: []string{"text"}, Output: []string{"text"}}
	if m.Sees {
		described.Architecture.Input = []string{"text", "image"}
	}
	if m.Info != nil {
		described.Kind = m.Info.Kind.String()
	}
	if m.Info != nil && m.Info.Kind != models.Generative {
		described.Architecture.Output = []string{"embeddings"}
	}
	return described
}

func listModels(c *gin.Context, directory serving.Directory) {
	list := modelList{Object: "list", Data: []model{}}
	for _, m := range directory.List() {
		list.Data = append(list.Data, modelOf(m))
	}
	wire.JSON(c, http.StatusOK, list)
}

func showModel(c *gin.Context, directory serving.Directory) {
	m, err := directory.Find(strings.TrimPrefix(c.Param("name"), "/"), serving.AnyModel)
	if err != nil {
		Fail(c, err)
		return
	}
	wire.JSON(c, http.StatusOK, modelOf(m))
}
