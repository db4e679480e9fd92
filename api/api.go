// Package api serves models over HTTP. It holds the routes and what guards them; each dialect is a package
// below it that only translates.
package api

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/anthropic"
	"verbatim/api/internal/llamaserver"
	"verbatim/api/internal/ollama"
	"verbatim/api/internal/openai"
	"verbatim/api/internal/page"
	"verbatim/api/internal/rerank"
	"verbatim/api/internal/responses"
	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
	"verbatim/internal/serving"
)

// Options configure the handler.
type Options struct {
	// APIKeys, if there are any, are needed on every route that is not public.
	APIKeys []string
	// Loopback tells that the server listens on loopback only, and so refuses foreign Host and Origin headers.
	Loopback bool
	// AllowHosts and AllowOrigins are accepted beside loopback's; "*" accepts all.
	AllowHosts, AllowOrigins []string
	// ReasoningField names reasoning in chat completions: reasoning_content, the default, or reasoning.
	ReasoningField string
	// NoPage leaves out the chat page.
	NoPage bool
	Log    *slog.Logger
}

func init() { gin.SetMode(gin.ReleaseMode) }

func dialects(options Options) []wire.Dialect {
	return []wire.Dialect{
		openai.Dialect(cmp.Or(options.ReasoningField, "reasoning_content")),
		responses.Dialect, anthropic.Dialect, rerank.Dialect, llamaserver.Dialect, ollama.Dialect,
	}
}

// host is where the models are: in this process, or in workers.
type host interface {
	wire.Host
	Health(context.Context) serving.Health
	Stats(context.Context) serving.Stats
}

// New returns the handler of all routes for a model in this process. Other programs get one from server.Open.
func New(service *chat.Service, options Options) http.Handler {
	return newHandler(local{service: service, started: time.Now()}, options)
}

// Front returns the handler of all routes for models in worker processes. It is for the server command.
func Front(front serving.Front, options Options) http.Handler {
	return newHandler(remote{front}, options)
}

func newHandler(models host, options Options) http.Handler {
	metrics := newMetrics(models)
	router := newRouter(options, metrics.observe)
	router.GET("/metrics", metrics.handler())
	router.Match([]string{http.MethodGet, http.MethodHead}, "/health", func(c *gin.Context) { serveHealth(c, models) })
	if !options.NoPage {
		router.Match([]string{http.MethodGet, http.MethodHead}, "/", page.Handler())
	}
	for _, dialect := range dialects(options) {
		dialect.Mount(router, models)
	}
	router.NoRoute(func(c *gin.Context) {
		fail(c, &chat.Error{Kind: chat.NotFound, Message: fmt.Sprintf("There is no route %s %.200s", c.Request.Method, c.Request.URL.Path)})
	})
	router.NoMethod(func(c *gin.Context) {
		fail(c, &chat.Error{Kind: chat.WrongMethod, Message: fmt.Sprintf("This route takes %s, not %s", c.Writer.Header().Get("Allow"), c.Request.Method)})
	})
	return withCleanPaths(router)
}

// serveHealth names no model, since it needs no key. One model's failure must not take a server that has others
// out of a load balancer.
func serveHealth(c *gin.Context, models host) {
	type body struct {
		Status  string `json:"status"`
		Failing int    `json:"failing_models,omitempty"`
	}
	switch health := models.Health(c.Request.Context()); health.Failing {
	case health.Models:
		fail(c, &chat.Error{Kind: chat.Unavailable, Message: "No model can answer now; the server's log says why"})
	case 0:
		wire.JSON(c, http.StatusOK, body{Status: "ok"})
	default:
		wire.JSON(c, http.StatusOK, body{Status: "degraded", Failing: health.Failing})
	}
}

// Loading returns the handler for the time before the model is ready: it answers 503.
func Loading(options Options) http.Handler {
	options.Log = slog.New(slog.DiscardHandler) // a start that fails prints one line, whoever polls
	router := newRouter(options, func(*gin.Context, *chat.Report) {})
	router.NoRoute(func(c *gin.Context) { fail(c, &chat.Error{Kind: chat.Unavailable, Message: "The model is loading"}) })
	return withCleanPaths(router)
}

func newRouter(options Options, observe func(*gin.Context, *chat.Report)) *gin.Engine {
	router := gin.New()
	router.HandleMethodNotAllowed = true
	router.RedirectTrailingSlash = false
	router.Use(logRequests(cmp.Or(options.Log, slog.Default()), observe), guardSite(options), guardKey(options.APIKeys), wire.LimitBodies())
	return router
}

// isPublic reports whether a route needs no API key. The page must load in order to ask for one.
func isPublic(path string) bool { return path == "/health" || path == "/" }

// fail answers with an error in the dialect of the request's path.
func fail(c *gin.Context, err error) {
	for _, dialect := range dialects(Options{}) {
		if dialect.Owns != nil && dialect.Owns(c.Request.URL.Path) {
			wire.Fail(c, dialect.Envelope, err)
			return
		}
	}
	openai.Fail(c, err)
}
