package wire

import (
	"net/http"
	"strings"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/google/uuid"

	"verbatim/internal/chat"
	"verbatim/internal/serving"
)

// statusCancelled is nginx's status for a client that has gone. Only the log sees it.
const statusCancelled = 499

// NewID returns a unique id that begins with prefix.
func NewID(prefix string) string { return prefix + strings.ReplaceAll(uuid.NewString(), "-", "") }

// Identity returns the id, without its prefix, and the time of the request's reply. They are the same in the
// front and in the worker, since either may write a part of its stream.
func Identity(c *gin.Context) (id string, created int64) {
	handoff, found := serving.HandoffIn(c.Request.Context())
	if !found {
		handoff = serving.Handoff{ID: NewID(""), Created: time.Now().Unix()}
		c.Request = c.Request.WithContext(serving.WithHandoff(c.Request.Context(), handoff))
	}
	return handoff.ID, handoff.Created
}

// Status returns the HTTP status of an error. What would fail again is a 400, which clients do not retry.
func Status(err *chat.Error) int {
	return map[chat.ErrorKind]int{
		chat.Invalid:      http.StatusBadRequest,
		chat.TooLong:      http.StatusBadRequest,
		chat.TooLarge:     http.StatusRequestEntityTooLarge,
		chat.Unauthorized: http.StatusUnauthorized,
		chat.Forbidden:    http.StatusForbidden,
		chat.NotFound:     http.StatusNotFound,
		chat.NoSuchModel:  http.StatusNotFound,
		chat.WrongMethod:  http.StatusMethodNotAllowed,
		chat.Busy:         http.StatusTooManyRequests,
		chat.Cancelled:    statusCancelled,
		chat.Unavailable:  http.StatusServiceUnavailable,
		chat.Internal:     http.StatusInternalServerError,
	}[err.Kind]
}

// Rename returns an error of the chat package in a dialect's terms, given that dialect's names of fields.
func Rename(cause error, names map[string]string) error {
	err := *chat.AsError(cause)
	if name, differs := names[err.Field]; differs {
		if reason, found := strings.CutPrefix(err.Message, err.Field+": "); found {
			err.Message = name + ": " + reason
		}
		err.Field = name
	}
	return &err
}

// Envelope turns an error into a dialect's body for it.
type Envelope func(*chat.Error) any

// Fail answers with an error, and ends the request.
func Fail(c *gin.Context, envelope Envelope, cause error) {
	err := chat.AsError(cause)
	chat.NoteError(c.Request.Context(), err)
	if err.Kind == chat.Busy || err.Kind == chat.Unavailable {
		c.Header("Retry-After", "1")
	}
	c.Abort()
	JSON(c, Status(err), envelope(err))
}

// ByteValues returns bytes in the form that JSON spells as an array of numbers.
func ByteValues(raw string) []int {
	values := make([]int, len(raw))
	for i := range values {
		values[i] = int(raw[i])
	}
	return values
}
