package config

import (
	"cmp"

	"verbatim/models"
)

// Projector says which file lets a model see, and how.
type Projector struct {
	// Named must load. Found came with the model, which goes on without it if it does not.
	Named, Found string
	Off, OnCPU   bool
	// MinTokens and MaxTokens bound a picture. Zero leaves the projector's own bound.
	MinTokens, MaxTokens int
}

// File returns the projector that a model is to use, or "".
func (p *Projector) File(info *models.Info) string {
	if p.Off || info.Kind != models.Generative {
		return ""
	}
	return cmp.Or(p.Named, p.Found)
}

// Adapter is a LoRA adapter's file, and the factor on its changes.
type Adapter struct {
	Path  string
	Scale float32
}
