package wire

import (
	"time"

	"github.com/gin-gonic/gin"

	"verbatim/internal/chat"
	"verbatim/internal/serving"
)

// Dialect is one API that the server speaks.
type Dialect struct {
	// Mount adds its routes.
	Mount func(gin.IRouter, Host)
	// Owns reports whether a path, even one with no route, gets its errors in this dialect's Envelope. Both are
	// nil in a dialect whose errors are OpenAI's.
	Owns     func(path string) bool
	Envelope Envelope
}

// Host is where a dialect finds the models.
type Host interface {
	serving.Directory
	// Handle returns the handler that brings a request to the model that it names.
	Handle(Route) gin.HandlerFunc
}

// Route is a request whose JSON body is for a model.
type Route struct {
	Needs serving.Need
	// Serve answers, in the process that holds the model. The body is well-formed JSON.
	Serve func(c *gin.Context, body Object, service *chat.Service)
	// Prepare, if set, runs before the model is loaded. It may answer, or say how long the model is to stay.
	Prepare func(c *gin.Context, body Object, model serving.Model) (stay *time.Duration, answered bool)

	// StandIn is set on a route that can stream. It returns nil if the body asks for a whole reply.
	StandIn func(c *gin.Context, stream *Stream, body Object, model string) StandIn
	Framing Framing
}

// StandIn writes the parts of a stream that need no model. With it the front speaks for a worker that is not
// ready yet, or has died.
type StandIn interface {
	// Open sends what a stream begins with, unless it has begun.
	Open()
	KeepAlive()
	Fail(*chat.Error)
}

// Bases are the prefixes of OpenAI's paths. Clients are as often given a base URL without /v1 as with it.
var Bases = []string{"/v1", ""}
