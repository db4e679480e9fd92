package api

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
	"verbatim/internal/serving"
)

// heldReply is how much of a whole reply is read before any is sent on, so that a worker's death can still
// become an error status.
const heldReply = 256 << 10

// remote hosts models that run in workers. It reads only as much of a request as it takes to choose the worker.
type remote struct{ serving.Front }

func (r remote) Handle(route wire.Route) gin.HandlerFunc {
	return func(c *gin.Context) {
		body := wire.Read(c).Object()
		if err := body.Err(); err != nil {
			fail(c, err)
			return
		}
		model, err := r.Find(wire.ModelName(body), route.Needs)
		if err != nil {
			fail(c, err)
			return
		}
		relay := &relay{c: c, route: route, body: body, model: model.Name, stream: wire.StreamOf(c, route.Framing)}
		call := &serving.Call{
			Path: c.FullPath(), UserAgent: c.Request.UserAgent(), Body: body.Raw(),
			OnSilence: relay.keepAlive, Handoff: relay.handoff,
		}
		if route.Prepare != nil {
			var answered bool
			if call.Stay, answered = route.Prepare(c, body, model); answered {
				return
			}
		}
		if model.Info != nil && !route.Needs.MetBy(model.Info) { // here, so that no model is loaded only to refuse
			fail(c, chat.Require(model.Name, model.Info.Kind, route.Needs.Kind))
			return
		}
		answer, err := r.Forward(c.Request.Context(), model, call)
		if err == nil {
			err = relay.pass(answer)
		}
		if err != nil {
			relay.fail(chat.AsError(err))
		}
	}
}

// relay is one request between its client and its worker.
type relay struct {
	c      *gin.Context
	route  wire.Route
	body   wire.Object
	model  string
	stream *wire.Stream

	standIn wire.StandIn // nil for a whole reply
	asked   bool         // the route for it
}

// ownStream returns the stand-in, or nil. Few requests need one, so the body is read for it only now.
func (r *relay) ownStream() wire.StandIn {
	if !r.asked && r.route.StandIn != nil {
		r.standIn = r.route.StandIn(r.c, r.stream, r.body, r.model)
	}
	r.asked = true
	return r.standIn
}

// keepAlive begins the stream if need be. The faults that only the model can find then come as error events.
func (r *relay) keepAlive() error {
	standIn := r.ownStream()
	if err := r.body.Err(); err != nil || standIn == nil {
		return err
	}
	standIn.Open()
	standIn.KeepAlive()
	return nil
}

func (r *relay) handoff() serving.Handoff {
	id, created := wire.Identity(r.c)
	waited := time.Since(chat.ReportIn(r.c.Request.Context()).Began)
	return serving.Handoff{ID: id, Created: created, Events: r.stream.Sent(), Waited: waited}
}

func (r *relay) fail(err *chat.Error) {
	chat.NoteError(r.c.Request.Context(), err)
	switch {
	case !r.c.Writer.Written():
		fail(r.c, err)
	case r.stream.Sent() > 0 && r.ownStream() != nil:
		r.standIn.Fail(err)
	default:
		breakConnection(r.c)
	}
}

// pass sends a worker's answer on, and closes it. An error is still to be told to the client.
func (r *relay) pass(answer *serving.Answer) error {
	defer answer.Close()
	if answer.Header.Get("Content-Type") == r.route.Framing.ContentType() {
		return r.passEvents(answer.Body)
	}
	var held bytes.Buffer
	_, err := io.CopyN(&held, answer.Body, heldReply)
	complete := errors.Is(err, io.EOF)
	if err != nil && !complete {
		return err
	}
	if r.stream.Sent() > 0 { // a refusal, too late for its status
		answer.Close()
		return cmp.Or(chat.ReportIn(r.c.Request.Context()).Err, &chat.Error{Kind: chat.Internal, Message: "The model answered a stream with a whole reply"})
	}
	if complete {
		answer.Close() // first, so that the client's next request finds the model idle
		r.c.Header("Content-Length", strconv.Itoa(held.Len()))
	}
	for _, name := range []string{"Content-Type", "Retry-After"} {
		r.c.Header(name, answer.Header.Get(name))
	}
	r.c.Status(answer.Status)
	client := wire.Client(r.c)
	r.c.Writer.WriteHeaderNow()
	if _, err := client.Write(held.Bytes()); err != nil || complete {
		return nil //nolint:nilerr // the client has gone, and nobody is left to tell
	}
	_, err = io.Copy(client, answer.Body)
	if _, ofWorker := errors.AsType[*chat.Error](err); ofWorker {
		return err
	}
	return nil
}

// passEvents sends only whole events, so that an error can follow whenever the worker dies.
func (r *relay) passEvents(events io.Reader) error {
	const leastRead = 4 << 10
	var pending []byte
	for {
		pending = slices.Grow(pending, max(leastRead, len(pending)))
		n, err := events.Read(pending[len(pending):cap(pending)])
		pending = pending[:len(pending)+n]
		pending = slices.Delete(pending, 0, r.stream.Relay(pending))
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// breakConnection ends half a whole reply, which would otherwise end cleanly.
func breakConnection(c *gin.Context) {
	_ = http.NewResponseController(c.Writer).SetWriteDeadline(time.Now().Add(-time.Second))
}
