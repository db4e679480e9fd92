package wire

import (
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
}

// Bases are the prefixes of OpenAI's paths. Clients are as often given a base URL without /v1 as with it.
var Bases = []string{"/v1", ""}
