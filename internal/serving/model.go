// Package serving is what the command, the routes and the owners of models know of each other.
package serving

import (
	"verbatim/models"
)

// Loaded describes a model that is ready to serve.
type Loaded struct {
	BackEnd     string
	ContextSize int
	ToolFormat  string // empty if the model does not generate
}

// Model describes a model that the server offers.
type Model struct {
	Name string
	Info *models.Info
	Loaded
}
