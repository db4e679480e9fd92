package llamaserver

import (
	"cmp"
	"net/http"
	"path/filepath"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/openai"
	"verbatim/api/internal/wire"
	"verbatim/internal/serving"
)

type properties struct {
	Defaults struct {
		ContextSize int        `json:"n_ctx"`
		Params      parameters `json:"params"`
	} `json:"default_generation_settings"`
	Slots      int    `json:"total_slots"`
	Alias      string `json:"model_alias"`
	File       string `json:"model_path"`
	Template   string `json:"chat_template"`
	BOS        string `json:"bos_token"`
	EOS        string `json:"eos_token"`
	Modalities struct {
		Vision bool `json:"vision"`
		Audio  bool `json:"audio"`
	} `json:"modalities"`
	Abilities struct {
		Tools bool `json:"supports_tools"`
		Calls bool `json:"supports_tool_calls"`
	} `json:"chat_template_caps"`
	Build    string `json:"build_info"`
	Sleeping bool   `json:"is_sleeping"`
}

type parameters struct {
	MaxTokens        int     `json:"n_predict"`
	Temperature      float32 `json:"temperature"`
	TopK             int     `json:"top_k"`
	TopP             float32 `json:"top_p"`
	MinP             float32 `json:"min_p"`
	RepeatPenalty    float32 `json:"repeat_penalty"`
	RepeatLastN      int     `json:"repeat_last_n"`
	PresencePenalty  float32 `json:"presence_penalty"`
	FrequencyPenalty float32 `json:"frequency_penalty"`
}

// showProperties loads nothing. It names a model's file without its folder.
func showProperties(c *gin.Context, directory serving.Directory) {
	model, err := directory.Find(c.Query("model"), serving.AnyModel)
	if err != nil {
		openai.Fail(c, err)
		return
	}
	features, err := directory.Features(model)
	if err != nil {
		openai.Fail(c, err)
		return
	}
	p := properties{
		Slots: features.Slots, Alias: model.Name, Template: features.Template, BOS: features.BOS, EOS: features.EOS,
		Build: "verbatim", Sleeping: model.Status != serving.Ready,
	}
	if model.Info != nil {
		p.File = filepath.Base(model.Info.Files[0])
	}
	p.Abilities.Tools, p.Abilities.Calls = features.Tools, features.Tools
	p.Modalities.Vision = model.Sees
	s := features.Sampling
	p.Defaults.ContextSize = model.ContextSize
	p.Defaults.Params = parameters{
		MaxTokens: *cmp.Or(features.MaxTokens, new(-1)), Temperature: s.Temperature, TopK: s.TopK, TopP: s.TopP, MinP: s.MinP,
		RepeatPenalty: s.RepeatPenalty, RepeatLastN: s.RepeatLastN, PresencePenalty: s.PresencePenalty, FrequencyPenalty: s.FrequencyPenalty,
	}
	wire.JSON(c, http.StatusOK, p)
}
