package wire

import (
	"io"
	"sync/atomic"

	"github.com/gin-gonic/gin"

	"verbatim/internal/chat"
)

// The bodies of all requests in progress may hold maxHeldBytes. Beyond that, only small ones are read.
const (
	maxHeldBytes = 256 << 20
	smallBody    = 256 << 10
)

// allowance is one request's part in the total. It counts a body as it is held, so after gzip is undone.
type allowance struct {
	io.Reader
	held    *atomic.Int64
	counted int64
}

type allowanceKey struct{}

// LimitBodies bounds the memory that many large requests at once can take through Read.
func LimitBodies() gin.HandlerFunc {
	held := new(atomic.Int64)
	return func(c *gin.Context) {
		own := &allowance{held: held}
		c.Set(allowanceKey{}, own)
		defer func() { held.Add(-own.counted) }()
		c.Next()
	}
}

// counted returns a reader of the body that fails when the total is too high.
func counted(c *gin.Context, body io.Reader) io.Reader {
	value, _ := c.Get(allowanceKey{})
	own, limited := value.(*allowance)
	if !limited {
		return body
	}
	own.Reader = body
	return own
}

func (a *allowance) Read(p []byte) (int, error) {
	n, err := a.Reader.Read(p)
	a.counted += int64(n)
	if a.held.Add(int64(n)) > maxHeldBytes && a.counted > smallBody {
		return n, &chat.Error{Kind: chat.Busy, Message: "The server is busy with other large requests; try again shortly"}
	}
	return n, err
}
