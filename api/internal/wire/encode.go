package wire

import (
	"bufio"
	"bytes"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"iter"
	"net/http"
	"slices"
	"time"

	"github.com/gin-gonic/gin"
)

// A client is dropped if it does not accept writeChunk bytes within writeTimeout.
const (
	writeChunk   = 16 << 10
	writeTimeout = 2 * time.Minute
)

var encoding = json.JoinOptions(jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false))

// Encode returns a value as one line of JSON. It panics on a value that JSON cannot hold.
func Encode(value any) []byte {
	line, err := json.Marshal(value, encoding)
	if err != nil {
		panic(err)
	}
	// Clients that split lines as Python's str.splitlines does also split at U+0085. The encoder escapes the rest.
	return bytes.ReplaceAll(line, []byte("\u0085"), []byte(`\u0085`))
}

// JSON sends a whole reply as it is encoded. It panics as Encode does.
func JSON(c *gin.Context, status int, body any) {
	c.Header("Content-Type", "application/json; charset=utf-8")
	c.Status(status)
	out := bufio.NewWriterSize(Client(c), writeChunk)
	err := json.MarshalWrite(out, body, encoding)
	if gone := out.WriteByte('\n'); gone == nil && err != nil {
		panic(err)
	}
	_ = out.Flush() // nobody is left to tell
}

// Lazy is an array whose items are made as they are encoded.
type Lazy[T any] iter.Seq[T]

// Each returns the array of what convert makes of each item.
func Each[From, To any](items []From, convert func(index int, item From) To) Lazy[To] {
	return func(yield func(To) bool) {
		for i, item := range items {
			if !yield(convert(i, item)) {
				return
			}
		}
	}
}

// MarshalJSONTo implements json.MarshalerTo.
func (l Lazy[T]) MarshalJSONTo(encoder *jsontext.Encoder) error {
	if err := encoder.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	for item := range l {
		if err := json.MarshalEncode(encoder, &item); err != nil {
			return err
		}
	}
	return encoder.WriteToken(jsontext.EndArray)
}

// Client returns the writer of a response's body. It drops a client that has stalled, but not one that is slow.
func Client(c *gin.Context) io.Writer { return client{c.Writer} }

type client struct{ http.ResponseWriter }

func (c client) Write(p []byte) (written int, _ error) {
	for chunk := range slices.Chunk(p, writeChunk) {
		_ = http.NewResponseController(c.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTimeout)) // only a test's recorder has no deadlines
		n, err := c.ResponseWriter.Write(chunk)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}
