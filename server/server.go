// Package server serves GGUF models over HTTP. Open puts one model and all routes into another program.
//
// Build that program with the cgo flags of Verbatim's Makefile: without them the engine is ten times slower.
package server

import (
	"cmp"
	"net/http"
	"sync"

	"verbatim/api"
	"verbatim/internal/config"
	"verbatim/server/internal/budget"
	"verbatim/server/internal/loader"
)

// Options say how Open serves a model. Each is like the server's flag of that name, and zero is its default.
type Options struct {
	Alias                          string
	ContextSize, Parallel, Threads int
	ChatTemplateFile               string
	// Projector is the flag --mmproj; models.FetchProjector and models.FindProjector give one.
	Projector string
	// ToolParser may also name a format that was added by toolparsers.Register.
	ToolParser string
	CacheDir   string
	// API holds the keys, guards and log of the routes.
	API api.Options
}

// Server is one model and its routes. The engine runs in the caller's process, so an abort inside it ends that.
type Server struct {
	handler http.Handler
	close   func()

	// inUse is held for reading by each request, and for writing while the model is freed.
	inUse sync.RWMutex
}

// Open loads the model in a GGUF file; models.Fetch gives the path of one on Hugging Face. Tool formats must be
// registered before this.
func Open(path string, options Options) (*Server, error) {
	settings := config.DefaultModel()
	settings.Path = path
	settings.Name = options.Alias
	settings.ContextSize = options.ContextSize
	settings.Parallel = cmp.Or(options.Parallel, settings.Parallel)
	settings.Threads = options.Threads
	settings.TemplateFile = options.ChatTemplateFile
	settings.Projector.Named = options.Projector
	settings.ToolParser = options.ToolParser
	settings.CacheDir = options.CacheDir
	if err := settings.Check(); err != nil {
		return nil, err
	}
	plan, err := loader.NewPlan(settings, budget.Room{})
	if err != nil {
		return nil, err
	}
	model, err := plan.Load()
	if err != nil {
		return nil, err
	}
	s := &Server{handler: api.New(model.Service, options.API)}
	s.close = sync.OnceFunc(func() {
		model.Service.Abort()
		s.inUse.Lock()
		defer s.inUse.Unlock()
		model.Stop()
		model.Free()
	})
	return s, nil
}

// ServeHTTP serves every route of the API, and the chat page.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.inUse.RLock()
	defer s.inUse.RUnlock()
	s.handler.ServeHTTP(w, r)
}

// Close ends the replies in progress with an error event, waits for their handlers, saves the cache and frees
// the model. Later requests get a 503. To let replies finish, shut the http.Server down first.
func (s *Server) Close() error {
	s.close()
	return nil
}
