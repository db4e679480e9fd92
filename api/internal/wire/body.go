// Package wire holds what all dialects share: reading a request's JSON, errors, and server-sent events.
package wire

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gin-gonic/gin"
	"golang.org/x/text/encoding/unicode"

	"verbatim/internal/chat"
)

// Limits on a request's body, well above real use.
const (
	MaxBodyBytes = 32 << 20
	MaxNesting   = 128
	MaxValues    = 1 << 21
	readTimeout  = 2 * time.Minute
)

// Read reads a request's body as a JSON object, whatever its Content-Type says. A fault in it is the value's
// Err, and leaves the value empty.
func Read(c *gin.Context) Value {
	control := http.NewResponseController(c.Writer)
	_ = control.SetReadDeadline(time.Now().Add(readTimeout)) // only a test's recorder has no deadlines
	body, err := readBody(c)
	if err != nil {
		return Value{reading: &reading{err: err}}
	}
	// From here on a read only waits to hear that the client has gone.
	_ = control.SetReadDeadline(time.Time{})
	return Parse(body)
}

func badBody(format string, args ...any) *chat.Error {
	return &chat.Error{Kind: chat.Invalid, Message: "The request body " + fmt.Sprintf(format, args...)}
}

func readBody(c *gin.Context) ([]byte, *chat.Error) {
	source := c.Request.Body
	var err error
	switch encoding := strings.ToLower(c.GetHeader("Content-Encoding")); encoding {
	case "", "identity":
	case "gzip":
		source, err = gzip.NewReader(source)
		if err != nil {
			return nil, badBody("is not gzip, as its Content-Encoding says")
		}
	default:
		return nil, badBody("has the Content-Encoding %.40q; only gzip is supported", encoding)
	}
	body, err := io.ReadAll(io.LimitReader(counted(c, source), MaxBodyBytes+1))
	if err == nil && len(body) <= MaxBodyBytes {
		return body, nil
	}
	// Most clients read no answer until they have sent everything.
	_, _ = io.CopyN(io.Discard, c.Request.Body, 8*MaxBodyBytes)
	if known, ok := errors.AsType[*chat.Error](err); ok {
		return nil, known
	}
	if err != nil {
		return nil, badBody("could not be read: %v", err)
	}
	return nil, &chat.Error{Kind: chat.TooLarge, Message: fmt.Sprintf("The request body is larger than the limit of %d MiB", MaxBodyBytes>>20)}
}

// Parse is Read for a body that is at hand.
func Parse(body []byte) Value {
	if bytes.HasPrefix(body, []byte("\xff\xfe")) || bytes.HasPrefix(body, []byte("\xfe\xff")) { // Windows PowerShell's files
		body, _ = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(body)
	}
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))
	if err := checkJSON(body); err != nil {
		return Value{reading: &reading{err: err}}
	}
	return Value{raw: body, reading: &reading{}}
}

func checkJSON(body []byte) *chat.Error {
	if err := checkShape(body); err != nil {
		return err
	}
	switch {
	case !utf8.Valid(body):
		return badBody("is not valid JSON: it is not encoded as UTF-8")
	case !json.Valid(body):
		err := json.Unmarshal(body, new(json.RawMessage))
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return badBody("is not valid JSON: %v at byte %d", err, syntax.Offset)
		}
		return badBody("is not valid JSON: %v", err)
	case body[0] != '{':
		return badBody("must be a JSON object")
	}
	return nil
}

// checkShape bounds the recursion and the memory that reading the JSON can cost.
func checkShape(body []byte) *chat.Error {
	depth, values, inString := 0, 0, false
	for i := 0; i < len(body); i++ {
		switch b := body[i]; {
		case inString && b == '\\':
			i++
		case b == '"':
			inString = !inString
		case inString:
		case b == '[' || b == '{':
			depth++
			values++
			if depth > MaxNesting {
				return badBody("is nested deeper than the limit of %d levels", MaxNesting)
			}
		case b == ']' || b == '}':
			depth--
		case b == ',':
			values++
		}
	}
	if values > MaxValues {
		return badBody("has more than the limit of %d JSON values", MaxValues)
	}
	return nil
}
