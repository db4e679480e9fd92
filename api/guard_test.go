package api

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
	"verbatim/models"
	"verbatim/runtime"
)

// modelless returns the routes over a service that can do nothing but name itself.
func modelless(t *testing.T, options Options) http.Handler {
	t.Helper()
	scheduler, err := runtime.NewEmbeddingScheduler(nil, runtime.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(scheduler.Close)
	service, err := chat.New(chat.Config{Name: "none", Kind: models.Embedding, Scheduler: scheduler})
	if err != nil {
		t.Fatal(err)
	}
	options.Log = slog.New(slog.DiscardHandler)
	return New(service, options)
}

// serve calls a handler directly. Headers are pairs of name and value.
func serve(handler http.Handler, method, path string, headers ...string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, "http://localhost:8080"+path, http.NoBody)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
		if pair[0] == "Host" {
			request.Host = pair[1]
		}
	}
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, request)
	return recorder
}

func TestHostAndOrigin(t *testing.T) {
	loopback := Options{Loopback: true, AllowHosts: []string{"llm.test"}, AllowOrigins: []string{"https://app.test/"}}
	for _, c := range []struct {
		options      Options
		host, origin string
		status       int
		cors         bool
	}{
		{loopback, "127.0.0.1:8080", "", 200, false},
		{loopback, "[::1]:8080", "", 200, false},
		{loopback, "LOCALHOST.", "", 200, false},
		{loopback, "llm.test:8080", "http://llm.test:8080", 200, true},
		{loopback, "other.test", "", 403, false},
		{loopback, "localhost.other.test", "", 403, false},
		{loopback, "other.test", "http://other.test", 403, false},
		{loopback, "localhost", "http://localhost:3000", 200, true},
		{loopback, "localhost", "https://app.test", 200, true},
		{loopback, "localhost", "http://app.test", 403, false},
		{loopback, "localhost", "http://127.0.0.1.other.test", 403, false},
		{loopback, "localhost", "null", 403, false},
		{Options{Loopback: true, AllowHosts: []string{"*"}, AllowOrigins: []string{"*"}}, "a.test", "http://b.test", 200, true},
		{Options{}, "a.test", "http://b.test", 200, false},
	} {
		got := serve(modelless(t, c.options), http.MethodGet, "/v1/models", "Host", c.host, "Origin", c.origin)
		if allowed := got.Header().Get("Access-Control-Allow-Origin"); got.Code != c.status || (allowed != "") != c.cors || c.cors && allowed != c.origin {
			t.Errorf("%+v: got %d, allowing %q", c, got.Code, allowed)
		}
	}
}

func TestPreflightNeedsNoKey(t *testing.T) {
	handler := modelless(t, Options{Loopback: true, APIKeys: []string{"secret"}})
	got := serve(handler, http.MethodOptions, "/v1/messages", "Origin", "http://localhost:3000", "Access-Control-Request-Headers", "x-api-key")
	if got.Code != http.StatusNoContent || got.Header().Get("Access-Control-Allow-Headers") != "x-api-key" {
		t.Errorf("got %d with %v", got.Code, got.Header())
	}
}

func TestKeys(t *testing.T) {
	handler := modelless(t, Options{APIKeys: []string{"one", "two"}})
	for header, want := range map[[2]string]int{
		{"Authorization", "Bearer one"}: 200, {"Authorization", "bearer  two"}: 200, {"X-Api-Key", "two"}: 200,
		{"Authorization", "Bearer on"}: 401, {"Authorization", "Basic one"}: 401, {"Authorization", "Bearer "}: 401, {"X-Api-Key", "ONE"}: 401,
	} {
		if got := serve(handler, http.MethodGet, "/v1/models", header[:]...); got.Code != want {
			t.Errorf("%q: got %d, want %d", header, got.Code, want)
		}
	}
	for route, want := range map[string]int{
		"GET /": 200, "HEAD /": 200, "GET /health": 200, "GET //health/": 200,
		"GET /metrics": 401, "GET /health/../v1/models": 401, "GET /absent": 401, "POST /v1/responses": 401, "POST /tokenize": 401,
	} {
		if method, path, _ := strings.Cut(route, " "); serve(handler, method, path).Code != want {
			t.Errorf("%s without a key: want %d", route, want)
		}
	}
}

func TestGuardsSpeakTheRoutesDialect(t *testing.T) {
	options := Options{Loopback: true, APIKeys: []string{"k"}}
	ready, key := modelless(t, options), []string{"X-Api-Key", "k"}
	for want, got := range map[string]*httptest.ResponseRecorder{
		"error authentication_error":  serve(ready, http.MethodPost, "/v1/messages?beta=true"),
		"error permission_error":      serve(ready, http.MethodPost, "/v1/v1/messages/count_tokens", "Host", "other.test"),
		"error not_found_error":       serve(ready, http.MethodPost, "/v1/messages/batches", key...),
		"error invalid_request_error": serve(ready, http.MethodGet, "/messages", key...),
		"error overloaded_error":      serve(Loading(options), http.MethodPost, "/v1/messages", key...),
		" invalid_request_error":      serve(ready, http.MethodPost, "/v1/responses"),
		" server_error":               serve(Loading(options), http.MethodPost, "/v1/responses", key...),
	} {
		var body struct {
			Type  string
			Error struct{ Type string }
		}
		if err := json.Unmarshal(got.Body.Bytes(), &body); err != nil || body.Type+" "+body.Error.Type != want {
			t.Errorf("got %s, want %q", got.Body, want)
		}
	}
}

type failingStream struct{ *wire.Stream }

func (failingStream) Open()                  {}
func (failingStream) KeepAlive()             {}
func (s failingStream) Fail(err *chat.Error) { s.Send("error", err.Kind) }

func TestAPanicInMidStreamEndsWithAnErrorEvent(t *testing.T) {
	service, err := chat.New(chat.Config{Kind: models.Embedding})
	if err != nil {
		t.Fatal(err)
	}
	router := newRouter(Options{Log: slog.New(slog.DiscardHandler)}, func(*gin.Context, *chat.Report) {})
	router.POST("/", local{service: service}.Handle(wire.Route{
		Serve: func(c *gin.Context, _ wire.Object, _ *chat.Service) {
			wire.StreamOf(c, wire.SSE).Send("", "half")
			panic("a fault")
		},
		StandIn: func(_ *gin.Context, stream *wire.Stream, _ wire.Object, _ string) wire.StandIn {
			return failingStream{stream}
		},
	}))
	recorder := httptest.NewRecorder()
	router.ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, "/", strings.NewReader("{}")))
	if got := recorder.Body.String(); got != "data: \"half\"\n\nevent: error\ndata: \"server_error\"\n\n" {
		t.Errorf("got %q", got)
	}
}
