package api

import (
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/gin-gonic/gin"

	"verbatim/internal/chat"
)

var errPanic = &chat.Error{Kind: chat.Internal, Message: "The server failed; its log has the details"}

// logRequests logs and observes each request, and turns a panic into a 500. Of what a client wrote it logs only an
// unknown path and the name of a field at fault: an error's message may quote the conversation.
func logRequests(log *slog.Logger, observe func(*gin.Context, *chat.Report)) gin.HandlerFunc {
	return func(c *gin.Context) {
		ctx, report := chat.WithReport(c.Request.Context())
		c.Request = c.Request.WithContext(ctx)
		defer func() {
			if cause := recover(); cause != nil {
				log.Error("a handler panicked", "cause", cause, "stack", string(debug.Stack()))
				if !c.Writer.Written() {
					fail(c, errPanic)
				}
			}
			observe(c, report)
			level := slog.LevelInfo
			if c.Request.Method != http.MethodPost && report.Err == nil { // probes and scrapes
				level = slog.LevelDebug
			}
			log.Log(ctx, level, "request", requestAttributes(c, report)...)
		}()
		c.Next()
	}
}

// routeOf names the route from a fixed set, whatever path the client sent.
func routeOf(c *gin.Context) string { return cmp.Or(c.FullPath(), "none") }

func requestAttributes(c *gin.Context, report *chat.Report) []any {
	attributes := []any{"route", routeOf(c), "status", c.Writer.Status(), "took", time.Since(report.Began).Round(time.Millisecond)}
	if report.Model != "" {
		attributes = append(attributes, "model", report.Model)
	}
	if report.Prompt > 0 {
		attributes = append(attributes, "prompt_tokens", report.Prompt, "cached_tokens", report.Cached, "completion_tokens", report.Completion)
	}
	if report.Completion > 0 {
		attributes = append(attributes, "first_token", report.Wait().Round(time.Millisecond),
			"read_per_s", math.Round(report.PrefillRate()), "write_per_s", math.Round(10*report.DecodeRate())/10)
	}
	if report.Err != nil {
		attributes = append(attributes, "error", report.Err.Kind)
	}
	if report.Err != nil && report.Err.Field != "" {
		attributes = append(attributes, "field", report.Err.Field)
	}
	if c.FullPath() == "" {
		attributes = append(attributes, "path", fmt.Sprintf("%.200s", c.Request.URL.Path))
	}
	return attributes
}
