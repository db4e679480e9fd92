// Package serving is what the command, the routes and the owners of models know of each other.
package serving

import (
	"context"
	"time"

	"verbatim/internal/chat"
	"verbatim/models"
)

// Status tells whether a model is in memory. Its value is its name on the wire.
type Status string

// The values of Status.
const (
	Unloaded Status = "unloaded"
	Loading  Status = "loading"
	Ready    Status = "loaded"
	Failed   Status = "failed" // its file is unfit, or its last worker failed and no other is ready yet
)

// Usage is the memory that a model was planned to take, in bytes. Where a GPU shares the host's memory, its part
// counts in both, and once in Total.
type Usage struct{ Host, GPU, Total int64 }

// Loaded describes a model that is ready to serve.
type Loaded struct {
	Engine      string
	BackEnd     string
	ContextSize int
	ToolFormat  string // empty if the model does not generate
	Sees        bool   // it reads pictures
	Usage       Usage
}

// Model describes a model that the server offers, as of one moment.
type Model struct {
	// Key tells the model from one that has its name later.
	Key      string
	Name     string
	Info     *models.Info // nil if its header has never been readable
	Fault    error        // why it cannot be loaded, where its file shows that
	Modified time.Time

	Status Status
	// Loaded is of its latest worker. Before the first it has only the ContextSize and Sees that are to be expected.
	Loaded
	Expires time.Time // when it is unloaded unless it is used; zero for never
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

// MetBy reports whether a model is known to be of the right kind. Info may be nil.
func (n Need) MetBy(info *models.Info) bool { return n.Any || info != nil && info.Kind == n.Kind }

// Directory knows the models of a server. It loads none.
type Directory interface {
	// List returns all models, in the order in which they were offered.
	List() []Model
	// Find returns the model that takes a request's name, which may be empty. It may be of another kind than
	// is needed, which is for the caller to refuse.
	Find(name string, need Need) (Model, error)
	Features(Model) (chat.Features, error)
	// Unload has a model leave memory as soon as it is idle. If it is idle now, Unload waits for that.
	Unload(context.Context, Model) error
}
