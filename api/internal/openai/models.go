package openai

import (
	"net/http"
	"strings"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/wire"
	"verbatim/internal/serving"
)

// model gives the context size under the names that the clients of OpenRouter, vLLM and llama-server look for.
type model struct {
	ID            string    `json:"id"`
	Object        string    `json:"object"`
	Created       int64     `json:"created"`
	OwnedBy       string    `json:"owned_by"`
	ContextLength int       `json:"context_length"`
	MaxModelLen   int       `json:"max_model_len"`
	Meta          modelMeta `json:"meta"`
}

type modelMeta struct {
	ContextSize int `json:"n_ctx"`
}

type modelList struct {
	Object string  `json:"object"`
	Data   []model `json:"data"`
}

func modelOf(m serving.Model) model {
	return model{
		ID: m.Name, Object: "model", Created: m.Created.Unix(), OwnedBy: "verbatim",
		ContextLength: m.ContextSize, MaxModelLen: m.ContextSize, Meta: modelMeta{m.ContextSize},
	}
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
