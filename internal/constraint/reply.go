package constraint

import (
	"slices"
	"strings"

	"verbatim/internal/grammar"
)

// reply builds the rule for a whole reply: reasoning, then a body.
type reply struct {
	Spec
	answer     grammar.Rule // nil for free text
	tools      []callee
	undeclared callee
	triggers   []string
}

func newReply(spec Spec, vocab *grammar.Vocabulary) (grammar.Rule, error) {
	r, compiler := &reply{Spec: spec}, grammar.NewCompiler()
	if len(spec.Schema) > 0 {
		strictness := grammar.Relaxed
		if spec.Strict {
			strictness = grammar.Strict
		}
		value, err := compiler.Compile(spec.Schema, strictness, grammar.JSON)
		if err != nil {
			return nil, blame(-1, err)
		}
		r.answer = grammar.Sequence(frame(spec.Syntax.AnswerOpen), grammar.Margin, value, grammar.Margin, frame(spec.Syntax.AnswerClose))
	}
	if len(spec.Tools) > 0 {
		if err := r.compileTools(compiler); err != nil {
			return nil, err
		}
		r.triggers = spec.Syntax.Triggers
		if spec.Choice == None {
			r.triggers = slices.Concat(r.triggers, r.openingTokens(vocab))
		}
	}
	return r.whole(), nil
}

// openingTokens returns the control tokens that begin a longer trigger and have no use but that.
func (r *reply) openingTokens(vocab *grammar.Vocabulary) []string {
	return slices.DeleteFunc(vocab.ControlPieces(), func(piece string) bool {
		return strings.Contains(proseMarkers(r.Syntax), piece) ||
			!slices.ContainsFunc(r.Syntax.Triggers, func(trigger string) bool { return strings.HasPrefix(trigger, piece) })
	})
}

func (r *reply) whole() grammar.Rule {
	s, body := r.Syntax, r.body()
	switch {
	case s.ReasoningClose == "":
		return body
	case s.InReasoning:
		return r.reasoning(body)
	case s.ReasoningOpen == "":
		return body
	}
	return grammar.Choice(body, grammar.Sequence(grammar.Margin, grammar.Voluntary(s.ReasoningOpen), grammar.Commit(r.reasoning(body))))
}

// reasoning is free up to its closing marker. A call that ends the turn inside it counts as a call, so once
// a trigger has appeared, the turn can end there only by calls that follow their schemas from that trigger.
func (r *reply) reasoning(body grammar.Rule) grammar.Rule {
	exits := r.exits(func() grammar.Rule { return grammar.Sequence(r.calls(calling{}), grammar.Margin) })
	for i := range exits {
		exits[i].Tentative = r.Choice != None
		if r.hasChannels() {
			exits[i].Then = nil
		}
	}
	owesNothing := r.Choice != Required && r.answer == nil
	return grammar.Free(owesNothing, append(exits, grammar.Exit{Marker: r.Syntax.ReasoningClose, Then: body})...)
}

// hasChannels reports whether reasoning and calls are messages under the same kind of header. A call
// then cannot stand inside the reasoning.
func (r *reply) hasChannels() bool {
	header, rest, _ := strings.Cut(r.Syntax.ReasoningOpen, ">")
	return rest != "" && slices.ContainsFunc(r.triggers, func(trigger string) bool { return strings.HasPrefix(trigger, header+">") })
}

// exits returns an exit to calls for each trigger, or refusals if none is allowed.
func (r *reply) exits(calls func() grammar.Rule) []grammar.Exit {
	var then grammar.Rule
	if r.Choice != None && len(r.tools) > 0 {
		then = calls()
	}
	var exits []grammar.Exit
	for _, trigger := range r.triggers {
		exits = append(exits, grammar.Exit{Marker: trigger, Then: then, Replay: true})
	}
	return exits
}

// body is the reply after any reasoning.
func (r *reply) body() grammar.Rule {
	margin := grammar.Margin
	switch {
	case r.Choice == Required:
		return grammar.Sequence(margin, r.calls(calling{}), margin)
	case r.answer == nil:
		return r.prose()
	}
	answer := r.answer
	if r.Syntax.AnswerOpen != "" {
		answer = grammar.Sequence(margin, answer)
	}
	if r.Choice == None || len(r.tools) == 0 {
		return answer
	}
	return grammar.Choice(answer, grammar.Sequence(margin, r.calls(calling{afterName: grammar.Commit}), margin))
}

// prose is free text with calls in it. A call is matched beside the text until it has spelled a declared
// name, and alone from there.
func (r *reply) prose() grammar.Rule {
	text := new(grammar.Ref)
	var after grammar.Rule = text
	if r.isSingle() {
		after = grammar.Margin
	}
	text.Rule = grammar.Free(true, r.exits(func() grammar.Rule {
		return grammar.Sequence(r.calls(calling{undeclared: true, afterName: grammar.Commit}), after)
	})...)
	if !r.Syntax.Bare {
		return text
	}
	bare := calling{undeclared: true, bare: true, afterName: grammar.Commit}
	if r.Choice == None {
		bare.afterName = grammar.Forbid
	}
	return grammar.Choice(text, grammar.Sequence(grammar.Margin, r.calls(bare), after))
}
