// Package serving is what the command, the routes and the owners of models know of each other.
package serving

import (
	"time"

	"verbatim/models"
)

// Loaded describes a model that is ready to serve.
type Loaded struct {
	BackEnd     string
	ContextSize int
	ToolFormat  string // empty if the model does not generate
}

// Model describes a model that the server offers, as of one moment.
type Model struct {
	Name    string
	Info    *models.Info
	Created time.Time
	Loaded
}

// Need is the kind of model that a request is for.
type Need struct {
	Kind models.Kind
	Any  bool
}

// The needs of routes.
var (
	Generator = Need{Kind: models.Generative}
	Embedder  = Need{Kind: models.Embedding}
	Reranker  = Need{Kind: models.Reranking}
	AnyModel  = Need{Any: true}
)

// Directory knows the models of a server. It loads none.
type Directory interface {
	// List returns all models, in the order in which they were offered.
	List() []Model
	// Find returns the model that takes a request's name, which may be empty. Only the name of another kind
	// of model is left for the caller to refuse.
	Find(name string, need Need) (Model, error)
}
