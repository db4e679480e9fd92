package worker

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"time"

	"verbatim/api"
	"verbatim/internal/chat"
	"verbatim/internal/serving"
	"verbatim/server/internal/process"
)

// newHandler returns the whole API, without guards: only this user can reach the socket.
func newHandler(service *chat.Service, reasoningField string) http.Handler {
	routes := api.New(service, api.Options{ReasoningField: reasoningField, Log: slog.New(onlyErrors{slog.Default().Handler()})})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var handoff serving.Handoff
		switch {
		case r.URL.Path == process.StatsPath:
			_ = json.NewEncoder(w).Encode(service.Stats()) // the front may have given up
		case process.DecodeField(r.Header.Get(process.HandoffHeader), &handoff) == nil:
			serveFront(routes, w, r, handoff)
		default:
			routes.ServeHTTP(w, r) // a benchmark, or someone who is debugging
		}
	})
}

func serveFront(routes http.Handler, w http.ResponseWriter, r *http.Request, handoff serving.Handoff) {
	w.WriteHeader(http.StatusProcessing)
	ctx, report := chat.WithReport(serving.WithHandoff(r.Context(), handoff))
	report.Began = time.Now().Add(-handoff.Waited)
	report.Loading = handoff.Waited
	w.Header().Set("Trailer", process.CostTrailer)
	routes.ServeHTTP(chunked{w}, r.WithContext(ctx))
	w.Header().Set(process.CostTrailer, process.EncodeField(report.Cost()))
}

// chunked keeps a response from stating its length, with which it could have no trailer.
type chunked struct{ http.ResponseWriter }

func (w chunked) WriteHeader(status int) {
	w.Header().Del("Content-Length")
	w.ResponseWriter.WriteHeader(status)
}

func (w chunked) Flush() { _ = http.NewResponseController(w.ResponseWriter).Flush() } // the next write fails too

func (w chunked) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// onlyErrors drops the lines for requests, which the front writes.
type onlyErrors struct{ slog.Handler }

func (onlyErrors) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelError }
