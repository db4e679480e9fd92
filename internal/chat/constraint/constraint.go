// Package constraint turns what a request demands of a reply (a schema, a call, no call) into a constraint
// on its tokens, in the syntax of the model's own format.
package constraint

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"verbatim/internal/chat/grammar"
	"verbatim/tokenizer"
	"verbatim/toolparsers"
)

// Choice tells whether the model may, must or must not call a tool.
type Choice int

// The values of tool_choice.
const (
	Auto Choice = iota
	None
	Required
)

// Spec is what a request demands of a reply.
type Spec struct {
	Syntax     toolparsers.Syntax
	Tools      []toolparsers.Tool
	Choice     Choice
	Only       string          // with Required: the one tool to call
	SingleCall bool            // the turn ends after its first call
	Schema     json.RawMessage // of the answer; nil for free text
	Strict     bool            // of Schema
	// Pattern or Texts, instead of Schema, hold the answer to a regular expression or to one of some texts.
	Pattern string
	Texts   []string
	// DeclaredKeysOnly forbids the keys that a schema with properties is silent on.
	DeclaredKeysOnly bool
}

// Error is a demand that cannot be met. It is the client's fault.
type Error struct {
	Tool   int    // the index of the tool, or -1 for Spec.Schema
	Path   string // a JSON pointer into the schema, beginning with #; empty if the fault is not in one
	Reason string
}

func (e *Error) Error() string {
	if e.Path == "" {
		return e.Reason
	}
	return fmt.Sprintf("at %s: %s", e.Path, e.Reason)
}

const (
	cacheSize = 16 // the constraints that a Compiler keeps, each with a bounded cache of masks
	maxTools  = 2048
)

// Compiler compiles constraints for one vocabulary. It is safe for concurrent use.
type Compiler struct {
	vocab func() *grammar.Vocabulary

	mu     sync.Mutex
	recent []*Constraint // the latest first
}

// NewCompiler returns at once; the vocabulary is indexed when the first constraint needs it.
func NewCompiler(vocab tokenizer.Vocabulary) *Compiler {
	return &Compiler{vocab: sync.OnceValue(func() *grammar.Vocabulary { return index(vocab) })}
}

func index(vocab tokenizer.Vocabulary) *grammar.Vocabulary {
	pieces := make([]string, vocab.Size())
	kinds := make([]grammar.TokenKind, vocab.Size())
	for i := range pieces {
		token := tokenizer.Token(i)
		pieces[i] = vocab.Piece(token)
		switch {
		case vocab.IsEnd(token):
			kinds[i] = grammar.EndToken
		case vocab.IsControl(token):
			kinds[i] = grammar.ControlToken
		}
	}
	return grammar.NewVocabulary(pieces, kinds)
}

// Compile returns the constraint for a spec, or nil if nothing needs constraining. An error is an *Error.
// It may take up to about a second, so it does not belong on the decoding goroutine.
func (c *Compiler) Compile(spec Spec) (*Constraint, error) {
	if err := spec.normalize(); err != nil {
		return nil, err
	}
	if !spec.constrains() {
		return nil, nil
	}
	if len(spec.Tools) > maxTools {
		return nil, &Error{Tool: maxTools, Reason: fmt.Sprintf("calls can be constrained among %d tools at most", maxTools)}
	}
	key := spec.key()
	if cached := c.promote(key, nil); cached != nil {
		return cached, nil
	}
	rule, err := newReply(spec, c.vocab())
	if err != nil {
		return nil, err
	}
	machine := grammar.NewMachine(rule, c.vocab(), markers(spec.Syntax))
	if spec.holdsAnswer() && spec.Choice != Required && !machine.Skip(spec.Syntax.Prefill) {
		return nil, &Error{Tool: -1, Reason: "the assistant's message to continue is not the start of a value that fits"}
	}
	return c.promote(key, &Constraint{key, machine}), nil
}

// promote returns the cached constraint for key, or else fresh, and makes it the latest.
func (c *Compiler) promote(key [sha256.Size]byte, fresh *Constraint) *Constraint {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.recent, func(cached *Constraint) bool { return cached.key == key }); i >= 0 {
		fresh = c.recent[i]
		c.recent = slices.Delete(c.recent, i, i+1)
	}
	if fresh != nil {
		c.recent = slices.Insert(c.recent[:min(len(c.recent), cacheSize-1)], 0, fresh)
	}
	return fresh
}

// normalize checks a spec and clears what has no bearing on the reply.
func (s *Spec) normalize() error {
	if s.Choice != Required {
		s.Only = ""
		if len(s.Syntax.Call) == 0 || len(s.Tools) == 0 {
			s.Tools, s.Choice, s.SingleCall = nil, Auto, false
		}
		return nil
	}
	switch {
	case len(s.Syntax.Call) == 0:
		return &Error{Reason: "a call cannot be forced, since the model's tool format is unknown"}
	case len(s.Tools) == 0:
		return &Error{Reason: "a call is required, but there are no tools"}
	case !slices.ContainsFunc(s.Tools, s.mayCall):
		return &Error{Reason: fmt.Sprintf("there is no tool named %q", s.Only)}
	}
	return nil
}

func (s *Spec) mayCall(tool toolparsers.Tool) bool { return s.Only == "" || tool.Name == s.Only }

func (s *Spec) holdsAnswer() bool { return len(s.Schema) > 0 || s.holdsText() }

func (s *Spec) holdsText() bool { return s.Pattern != "" || len(s.Texts) > 0 }

func (s *Spec) constrains() bool {
	return s.holdsAnswer() || s.Choice != Auto || s.SingleCall || s.hasStrictTool()
}

func (s *Spec) hasStrictTool() bool {
	return slices.ContainsFunc(s.Tools, func(tool toolparsers.Tool) bool { return tool.Strict })
}

// value returns the rule for an answer that is held.
func (s *Spec) value(compiler *grammar.Compiler) (grammar.Rule, error) {
	switch {
	case s.Pattern != "":
		return compiler.CompilePattern(s.Pattern)
	case len(s.Texts) > 0:
		return literals(s.Texts), nil
	}
	strictness := grammar.Relaxed
	if s.Strict {
		strictness = grammar.Strict
	}
	value, err := compiler.Compile(s.Schema, strictness, grammar.JSON)
	return grammar.Sequence(grammar.Margin, value, grammar.Margin), err
}

func (s *Spec) key() [sha256.Size]byte {
	h := sha256.New()
	fmt.Fprintf(h, "%#v %d %q %t %t %t %d:%s", s.Syntax, s.Choice, s.Only, s.SingleCall, s.Strict, s.DeclaredKeysOnly, len(s.Schema), s.Schema)
	fmt.Fprintf(h, " %q %q", s.Pattern, s.Texts)
	for _, tool := range s.Tools {
		fmt.Fprintf(h, " %q %t %d:%s", tool.Name, tool.Strict, len(tool.Parameters), tool.Parameters)
	}
	return [sha256.Size]byte(h.Sum(nil))
}

// Constraint is a compiled Spec. It is safe for concurrent use.
type Constraint struct {
	key     [sha256.Size]byte
	machine *grammar.Machine
}

// State follows one generated sequence, and is used by one goroutine at a time. Its methods are Allows, to
// try a sampled token; Mask, after a refusal; Accept, for the token that was chosen; and Forced.
type State = grammar.Matcher

// Start returns the state before the first token.
func (c *Constraint) Start() *State { return c.machine.Start() }
