// Package api serves a model over HTTP. It holds the routes and what guards them; each dialect is a package
// below it that only translates.
package api

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"time"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/anthropic"
	"verbatim/api/internal/llamaserver"
	"verbatim/api/internal/openai"
	"verbatim/api/internal/page"
	"verbatim/api/internal/rerank"
	"verbatim/api/internal/responses"
	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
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
	Log            *slog.Logger
}

func init() { gin.SetMode(gin.ReleaseMode) }

// New returns the handler of all routes.
func New(service *chat.Service, options Options) http.Handler {
	metrics := newMetrics(service)
	router := newRouter(options, metrics.observe)
	router.GET("/metrics", metrics.handler())
	health := func(c *gin.Context) { wire.JSON(c, http.StatusOK, gin.H{"status": "ok"}) }
	router.Match([]string{http.MethodGet, http.MethodHead}, "/health", health)
	router.Match([]string{http.MethodGet, http.MethodHead}, "/", page.Handler())

	openAI := &openai.API{Service: service, ReasoningField: cmp.Or(options.ReasoningField, "reasoning_content"), Started: time.Now()}
	// Clients are as often given a base URL without /v1 as with it.
	for _, base := range []*gin.RouterGroup{router.Group("/v1"), router.Group("/")} {
		base.GET("/models", openAI.Models)
		base.GET("/models/*name", openAI.Model)
		base.POST("/chat/completions", openAI.Chat)
		base.POST("/completions", openAI.Complete)
		base.POST("/embeddings", openAI.Embed)
		base.POST("/responses", responses.Handler(service))
		base.POST("/rerank", rerank.Handler(service))
		base.POST("/reranking", rerank.Handler(service))
	}
	router.POST("/v2/rerank", rerank.Handler(service)) // Cohere's SDKs

	claude := &anthropic.API{Service: service}
	// Anthropic's SDKs add /v1 to a base URL that may already have it.
	for _, base := range []string{"/v1", "", "/v1/v1"} {
		router.POST(base+"/messages", claude.Messages)
		router.POST(base+"/messages/count_tokens", claude.CountTokens)
	}

	llama := &llamaserver.API{Service: service}
	router.POST("/tokenize", llama.Tokenize)
	router.POST("/detokenize", llama.Detokenize)
	router.POST("/apply-template", llama.ApplyTemplate)

	router.NoRoute(func(c *gin.Context) {
		fail(c, &chat.Error{Kind: chat.NotFound, Message: fmt.Sprintf("There is no route %s %.200s", c.Request.Method, c.Request.URL.Path)})
	})
	router.NoMethod(func(c *gin.Context) {
		fail(c, &chat.Error{Kind: chat.WrongMethod, Message: fmt.Sprintf("This route takes %s, not %s", c.Writer.Header().Get("Allow"), c.Request.Method)})
	})
	return withCleanPaths(router)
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

var anthropicPath = regexp.MustCompile(`^(/v1)*/messages(/|$)`)

// fail answers with an error in the dialect of the request's route.
func fail(c *gin.Context, err error) {
	if anthropicPath.MatchString(c.Request.URL.Path) {
		anthropic.Fail(c, err)
	} else {
		openai.Fail(c, err)
	}
}
