package api

import (
	"cmp"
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
	return serving.Model{Name: l.service.Name(), Created: l.started, Loaded: serving.Loaded{ContextSize: l.service.ContextSize()}}
}

func (l local) List() []serving.Model { return []serving.Model{l.model()} }

func (l local) Find(string, serving.Need) (serving.Model, error) { return l.model(), nil }

func (l local) Handle(route wire.Route) gin.HandlerFunc {
	return func(c *gin.Context) {
		body := wire.Read(c).Object()
		if err := cmp.Or(body.Err(), l.service.Err()); err != nil {
			fail(c, err)
			return
		}
		route.Serve(c, body, l.service)
	}
}
