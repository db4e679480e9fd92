package api

import (
	"cmp"
	"context"
	"time"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
	"verbatim/internal/serving"
)

// local hosts the one model of this process, under any name.
type local struct {
	service *chat.Service
	started time.Time
}

func (l local) model() serving.Model {
	return serving.Model{
		Name: l.service.Name(), Info: l.service.Info(), Modified: l.started, Status: serving.Ready,
		Loaded: serving.Loaded{ContextSize: l.service.ContextSize(), Sees: l.service.Sees()},
	}
}

func (l local) List() []serving.Model { return []serving.Model{l.model()} }

func (l local) Find(string, serving.Need) (serving.Model, error) { return l.model(), nil }

func (l local) Features(serving.Model) (chat.Features, error) { return l.service.Features(), nil }

func (local) Unload(context.Context, serving.Model) error {
	return chat.Invalidf("keep_alive", "this model is part of another program, and stays loaded")
}

func (l local) Health(context.Context) serving.Health {
	if l.service.Err() != nil {
		return serving.Health{Models: 1, Failing: 1}
	}
	return serving.Health{Models: 1}
}

func (l local) Stats(context.Context) serving.Stats { return serving.Stats{Stats: l.service.Stats()} }

func (l local) Handle(route wire.Route) gin.HandlerFunc {
	return func(c *gin.Context) {
		body := wire.Read(c).Object()
		if err := cmp.Or(body.Err(), l.service.Err()); err != nil {
			fail(c, err)
			return
		}
		if route.Prepare != nil {
			if _, answered := route.Prepare(c, body, l.model()); answered {
				return
			}
		}
		if l.service.Sees() {
			body.AcceptImages()
		}
		served := false
		defer func() {
			if !served && c.Writer.Written() { // it panicked; the log's handler answers where nothing is written
				relay := &relay{c: c, route: route, body: body, model: l.service.Name(), stream: wire.StreamOf(c, route.Framing)}
				relay.fail(errPanic)
			}
		}()
		route.Serve(c, body, l.service)
		served = true
	}
}
