package llama

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The errors of Load, NewContext and NewEmbedder may wrap one of these.
var (
	// ErrTooNew marks a model that a later llama.cpp may load.
	ErrTooNew = errors.New(newerEngineHint)
	// ErrOutOfMemory marks a failed allocation, on the host or on a GPU.
	ErrOutOfMemory = errors.New("there is not enough memory")
)

// The engine has no error codes, so these match its words.
var (
	tooNew = regexp.MustCompile(
		`unknown (model architecture|pre-tokenizer|tokenizer|projector type)|unsupported model architecture|missing tensor|invalid ggml type|wrong number of tensors`)
	unknownArchitecture = regexp.MustCompile(`(unknown|unsupported) model architecture`)
	needsFlash          = regexp.MustCompile(`requires Flash Attention`)
	outOfMemory         = regexp.MustCompile(`(failed|unable) to alloc|out of memory|bad_alloc`)
)

// failure returns an error with the first reason that the engine logged; later lines only repeat that it failed.
func failure(what string) error {
	lines := takeLog().errors
	reason := "the engine gave no reason"
	if len(lines) > 0 {
		reason = lines[0]
		if function, rest, found := strings.Cut(reason, ": "); found && !strings.Contains(function, " ") {
			reason = rest
		}
	}
	err := fmt.Errorf("%s: %s", what, strings.Join(strings.Fields(reason), " "))
	switch {
	case tooNew.MatchString(reason):
		return fmt.Errorf("%w; %w", err, ErrTooNew)
	case slices.ContainsFunc(lines, outOfMemory.MatchString):
		return fmt.Errorf("%w; %w", err, ErrOutOfMemory)
	default:
		return err
	}
}
