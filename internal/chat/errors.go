package chat

import (
	"context"
	"errors"
	"fmt"

	"verbatim/runtime"
)

// Error is a failure as a client should learn of it. Each dialect maps it to the wire in one place.
type Error struct {
	Kind    ErrorKind
	Field   string // of the request, or empty
	Message string
}

func (e *Error) Error() string { return e.Message }

// ErrorKind classifies an Error. Its value is the error's code on the wire.
type ErrorKind string

// The kinds of Error.
const (
	Invalid      ErrorKind = "invalid_value"
	TooLong      ErrorKind = "context_length_exceeded"
	TooLarge     ErrorKind = "request_too_large"
	Unauthorized ErrorKind = "invalid_api_key"
	Forbidden    ErrorKind = "forbidden"
	NotFound     ErrorKind = "not_found"
	NoSuchModel  ErrorKind = "model_not_found"
	WrongMethod  ErrorKind = "method_not_allowed"
	Busy         ErrorKind = "rate_limit_exceeded"
	Cancelled    ErrorKind = "cancelled" // the client has gone
	Unavailable  ErrorKind = "unavailable"
	Internal     ErrorKind = "server_error"
)

// The errors of a full queue, and of a server that is stopping.
var (
	ErrBusy         = &Error{Kind: Busy, Message: "The server's queue is full; try again shortly"}
	ErrShuttingDown = &Error{Kind: Unavailable, Message: "The server is shutting down"}
)

// Invalidf returns an error whose message begins with the name of the field at fault.
func Invalidf(field, format string, args ...any) *Error {
	return &Error{Kind: Invalid, Field: field, Message: field + ": " + fmt.Sprintf(format, args...)}
}

// AsError classifies any error.
func AsError(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	switch {
	case errors.Is(err, runtime.ErrQueueFull):
		return ErrBusy
	case errors.Is(err, runtime.ErrClosed):
		return ErrShuttingDown
	case errors.Is(err, context.Canceled):
		return &Error{Kind: Cancelled, Message: "The request was cancelled"}
	default:
		return &Error{Kind: Internal, Message: err.Error()}
	}
}

// tooLong is worded so that each common agent recognizes it, and then shortens its history.
func tooLong(field string, tokens, contextSize int) *Error {
	maximum := min(contextSize, tokens-1) // a prompt that fills the context leaves no room to reply
	return &Error{Kind: TooLong, Field: field, Message: fmt.Sprintf(
		"This model's maximum context length is %d tokens; prompt is too long: %d tokens > %d maximum", contextSize, tokens, maximum)}
}
