package serving

import (
	"context"
	"io"
	"net/http"
	"time"

	"verbatim/runtime"
)

// Front owns models that run in other processes.
type Front interface {
	Directory
	// Forward waits until a model is loaded, and sends it a request. An error means that no answer has begun.
	Forward(context.Context, Model, *Call) (*Answer, error)
	// Health asks the workers.
	Health(context.Context) Health
	Stats(context.Context) Stats
}

// Call is a POST request on its way to a worker. Its functions run on the goroutine that forwards it.
type Call struct {
	Path, UserAgent string
	Body            []byte
	// Stay, unless nil, replaces how long the model stays loaded once it is idle. Negative means for ever.
	Stay *time.Duration
	// OnSilence is called at each of the model's keep-alive intervals while the call waits. An error ends the wait.
	OnSilence func() error
	// Handoff is called when the wait is over.
	Handoff func() Handoff
}

// Handoff lets a worker go on with a reply that the front may have begun, and lets the front end one that the
// worker could not.
type Handoff struct {
	ID      string // of the reply, without the dialect's prefix
	Created int64  // in Unix seconds
	Events  int    // that the client has been sent
	Waited  time.Duration
}

type handoffKey struct{}

// WithHandoff returns a context that carries a handoff.
func WithHandoff(ctx context.Context, handoff Handoff) context.Context {
	return context.WithValue(ctx, handoffKey{}, handoff)
}

// HandoffIn returns the handoff that a context carries.
func HandoffIn(ctx context.Context) (Handoff, bool) {
	handoff, found := ctx.Value(handoffKey{}).(Handoff)
	return handoff, found
}

// Answer is a worker's response. The model stays loaded until Close.
type Answer struct {
	Status int
	Header http.Header
	// Body fails with a *chat.Error if the worker ends before the response does.
	Body io.Reader
	// Close cancels what is unfinished, and adds what the request cost to the report in the call's context. It
	// may be called again.
	Close func()
}

// Health counts the models, and those among them that have failed or whose worker does not answer.
type Health struct{ Models, Failing int }

// Stats are the figures of all workers together. Their counts include the workers that have ended.
type Stats struct {
	runtime.Stats
	Models []ModelStats
}

// ModelStats are the front's own figures on one model.
type ModelStats struct {
	Name            string
	Loaded          bool
	Loads, Failures int
}
