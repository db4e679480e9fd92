package process

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"sync"
	"time"

	"verbatim/internal/chat"
	"verbatim/internal/serving"
	"verbatim/runtime"
)

const (
	// exitTimeout is how long after a connection breaks the worker's exit may show.
	exitTimeout = 5 * time.Second
	// cancelTimeout is how long a worker has to confirm that it has dropped a request.
	cancelTimeout = 15 * time.Second
	// readBuffer also bounds the trailer.
	readBuffer = 32 << 10
)

// ErrNotReceived means that the worker had ended before a request reached it. Its exit has been reported.
var ErrNotReceived = errors.New("the worker had ended")

// exchange is one request on a connection of its own. http.Transport would not do: it cancels by closing, and then
// neither the request's cost nor the moment at which its place in the queue is free would be known.
type exchange struct {
	worker   *Process
	ctx      context.Context
	conn     *net.UnixConn
	reader   *bufio.Reader
	response *http.Response
	unwatch  func() bool
}

// Send forwards a call. When the answer is closed, it tells done whether the worker answered to the end.
func (p *Process) Send(ctx context.Context, call *serving.Call, done func(served bool)) (*serving.Answer, error) {
	request, err := http.NewRequest(http.MethodPost, "http://worker"+call.Path, bytes.NewReader(call.Body))
	if err != nil {
		return nil, err
	}
	request.Close = true
	request.Header.Set("User-Agent", call.UserAgent)
	request.Header.Set(HandoffHeader, EncodeField(call.Handoff()))
	conn, err := p.dial(ctx)
	if err != nil {
		return nil, err
	}
	e := &exchange{worker: p, ctx: ctx, conn: conn, reader: bufio.NewReaderSize(conn, readBuffer)}
	e.unwatch = context.AfterFunc(ctx, e.cancel)
	if err := e.begin(request); err != nil {
		e.hangUp()
		return nil, err
	}
	return &serving.Answer{
		Status: e.response.StatusCode, Header: e.response.Header, Body: e,
		Close: sync.OnceFunc(func() { done(e.finish()) }),
	}, nil
}

// connect stops a worker whose socket a cleaner of temporary files has removed, so that another is started.
func (p *Process) connect() (*net.UnixConn, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: p.socket, Net: "unix"})
	if errors.Is(err, fs.ErrNotExist) {
		p.Stop()
	}
	return conn, err
}

// dial tries again while the socket's backlog is full, or the worker is dying.
func (p *Process) dial(ctx context.Context) (*net.UnixConn, error) {
	const pause = 10 * time.Millisecond
	for deadline := time.Now().Add(exitTimeout); ; {
		conn, err := p.connect()
		switch {
		case err == nil:
			return conn, nil
		case errors.Is(err, fs.ErrNotExist):
			select {
			case <-p.gone:
			case <-ctx.Done():
			}
		case time.Now().After(deadline):
			return nil, &chat.Error{Kind: chat.Unavailable, Message: fmt.Sprintf("The model %s takes no connection: %v", p.name, err)}
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if p.awaitExit(pause) {
			return nil, ErrNotReceived
		}
	}
}

// begin sends the request and reads the response's head. The worker first acknowledges a request with a 102, so
// one that met a dead worker can be told from one that may have killed it.
func (e *exchange) begin(request *http.Request) error {
	err := request.Write(e.conn)
	if err == nil {
		_, err = http.ReadResponse(e.reader, request) //nolint:bodyclose // a 102 has none
	}
	if err != nil && e.ctx.Err() == nil && e.worker.awaitExit(exitTimeout) {
		return ErrNotReceived
	}
	if err == nil {
		e.response, err = http.ReadResponse(e.reader, request) //nolint:bodyclose // hangUp closes the connection
	}
	if err != nil {
		return e.explain(err)
	}
	return nil
}

// cancel ends the request's context in the worker, which still answers.
func (e *exchange) cancel() {
	_ = e.conn.CloseWrite() // these fail only on a connection that is over
	_ = e.conn.SetReadDeadline(time.Now().Add(cancelTimeout))
}

func (e *exchange) hangUp() {
	e.unwatch()
	_ = e.conn.Close()
}

func (e *exchange) Read(p []byte) (int, error) {
	n, err := e.response.Body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = e.explain(err)
	}
	return n, err
}

// explain says why the connection broke. The worker's last words stay in the log: they may quote another request.
func (e *exchange) explain(cause error) *chat.Error {
	p := e.worker
	switch {
	case e.ctx.Err() != nil:
		return chat.AsError(e.ctx.Err())
	case p.awaitExit(exitTimeout):
		return &chat.Error{Kind: chat.Internal, Message: fmt.Sprintf("The process of the model %s has died (%s); the next request starts it again", p.name, p.ending)}
	default:
		return &chat.Error{Kind: chat.Internal, Message: fmt.Sprintf("The connection to the model %s broke: %v", p.name, cause)}
	}
}

// finish reads on to the trailer, and reports whether that came.
func (e *exchange) finish() bool {
	defer e.hangUp()
	e.cancel()
	_, _ = io.Copy(io.Discard, e.response.Body) // after a failure there is no trailer
	var cost chat.Cost
	if DecodeField(e.response.Trailer.Get(CostTrailer), &cost) != nil {
		return false
	}
	chat.ReportIn(e.ctx).Add(cost)
	return true
}

// Stats asks the worker for its figures. With an error it returns the last that are known.
func (p *Process) Stats(ctx context.Context) (runtime.Stats, error) {
	p.statsMu.Lock()
	defer p.statsMu.Unlock()
	stats, err := p.Probe(ctx)
	if err == nil {
		p.stats = stats
	}
	return p.stats, err
}

// LastStats returns the last figures that are known.
func (p *Process) LastStats() runtime.Stats {
	p.statsMu.Lock()
	defer p.statsMu.Unlock()
	return p.stats
}

// Probe is Stats with no memory, so that it waits for no other caller.
func (p *Process) Probe(ctx context.Context) (stats runtime.Stats, err error) {
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
		return p.connect()
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://worker"+StatsPath, nil)
	if err != nil {
		return stats, err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return stats, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&stats)
	return stats, err
}
