package ollama

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
	"verbatim/internal/serving"
)

// generation is what /api/chat and /api/generate do not share.
type generation struct {
	// read translates a body, and returns what queues it.
	read func(wire.Object) func(context.Context, *chat.Service) (*chat.Reply, error)
	// isEmpty tells a request that only loads or unloads the model.
	isEmpty func(wire.Object) bool
	// fields are the route's names of the chat package's fields.
	fields map[string]string
	asChat bool
}

var chatRoute = generation{
	read: func(body wire.Object) func(context.Context, *chat.Service) (*chat.Reply, error) {
		request := readChat(body)
		return func(ctx context.Context, service *chat.Service) (*chat.Reply, error) {
			return service.Chat(ctx, request)
		}
	},
	isEmpty: func(body wire.Object) bool {
		refuseMisplaced(body, "messages", "prompt", "belongs to /api/generate; this route takes messages")
		return len(body.Get("messages").List()) == 0
	},
	fields: map[string]string{"stop": "options.stop"},
	asChat: true,
}

var generateRoute = generation{
	read: func(body wire.Object) func(context.Context, *chat.Service) (*chat.Reply, error) {
		request, completion := readPrompt(body)
		return func(ctx context.Context, service *chat.Service) (*chat.Reply, error) {
			if completion != nil {
				return service.Complete(ctx, completion)
			}
			return service.Chat(ctx, request)
		}
	},
	isEmpty: func(body wire.Object) bool {
		refuseMisplaced(body, "prompt", "messages", "belongs to /api/chat; this route takes a prompt")
		return body.Get("prompt").Text() == "" && body.Get("suffix").Text() == "" && len(body.Get("images").OneOrMany()) == 0
	},
	fields: map[string]string{"stop": "options.stop", "messages": "prompt"},
}

func (g generation) route(directory serving.Directory) wire.Route {
	return wire.Route{
		Needs: serving.Generator, Framing: wire.NDJSON, Serve: g.serve, StandIn: g.standIn,
		Prepare: func(c *gin.Context, body wire.Object, model serving.Model) (*time.Duration, bool) {
			return g.prepare(c, body, model, directory)
		},
	}
}

// prepare answers a request to unload, which must not load the model first.
func (g generation) prepare(c *gin.Context, body wire.Object, model serving.Model, directory serving.Directory) (stay *time.Duration, answered bool) {
	stay = readStay(body)
	unloads := stay != nil && *stay == 0 && g.isEmpty(body)
	err := body.Err()
	if err == nil && unloads {
		err = directory.Unload(c.Request.Context(), model)
	}
	if err != nil {
		fail(c, err)
	} else if unloads {
		wire.JSON(c, http.StatusOK, g.newWriter(body, model.Name).ending("unload"))
	}
	return stay, err != nil || unloads
}

func (g generation) standIn(_ *gin.Context, stream *wire.Stream, body wire.Object, model string) wire.StandIn {
	if !isStreamed(body) {
		return nil
	}
	g.read(body) // for its faults
	w := g.newWriter(body, model)
	w.stream = stream
	return w
}

func (g generation) serve(c *gin.Context, body wire.Object, service *chat.Service) {
	queue, empty := g.read(body), g.isEmpty(body)
	w := g.newWriter(body, service.Name())
	if isStreamed(body) {
		w.stream = wire.StreamOf(c, wire.NDJSON)
	}
	if err := body.Err(); err != nil {
		fail(c, err)
		return
	}
	last := w.ending("load")
	if !empty {
		reply, err := queue(c.Request.Context(), service)
		if err == nil {
			defer reply.Close()
			last, err = w.relay(reply, service.KeepAlive(), chat.ReportIn(c.Request.Context()))
		}
		if err != nil {
			w.abandon(c, wire.Rename(err, g.fields))
			return
		}
	}
	if w.stream != nil {
		w.stream.Send("", last)
	} else {
		wire.JSON(c, http.StatusOK, last)
	}
}

// newWriter repeats the model's name as the client wrote it, as Ollama does.
func (g generation) newWriter(body wire.Object, model string) *writer {
	return &writer{model: cmp.Or(wire.ModelName(body), model), asChat: g.asChat}
}
