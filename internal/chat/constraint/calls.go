package constraint

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"verbatim/internal/chat/grammar"
	"verbatim/toolparsers"
)

// callees are the tools that may be called, in one notation.
type callees struct {
	arguments    map[string]grammar.Rule // by the tool's name
	anyArguments grammar.Rule
	cores        map[core]grammar.Rule // shared among patterns, since each is as large as the list of tools
}

// core is the part of a call from the name to the arguments, or the other way round.
type core struct {
	between       string
	nameFirst     bool
	space, others grammar.Rule
}

// blame makes a schema's error that of a tool, or of the answer.
func blame(tool int, err error) error {
	if bad, ok := errors.AsType[*grammar.Error](err); ok {
		return &Error{Tool: tool, Path: bad.Path, Reason: bad.Reason}
	}
	return err
}

// compileTools fills in r.callees. Each notation but the usual one has a budget of its own, and is left out
// if a strict tool cannot be written in it.
func (r *reply) compileTools(compiler *grammar.Compiler) error {
	r.callees = map[notation]*callees{}
	for i, spelling := range spellingsOf(r.Syntax) {
		n := notationOf(spelling)
		if _, known := r.callees[n]; known {
			continue
		}
		compiled, err := r.compileArguments(compiler, styleOf(spelling))
		if err != nil && i == 0 {
			return err
		}
		r.callees[n] = compiled
		compiler = grammar.NewCompiler()
	}
	return nil
}

// compileArguments takes strict tools first, so that others cannot use up the budget: those are relaxed instead.
func (r *reply) compileArguments(compiler *grammar.Compiler, style grammar.Style) (*callees, error) {
	anyArguments, err := grammar.NewCompiler().Compile([]byte("true"), grammar.Strict, style)
	if err != nil {
		return nil, err
	}
	compiled := &callees{map[string]grammar.Rule{}, anyArguments, map[core]grammar.Rule{}}
	for _, strict := range []bool{true, false} {
		for i, tool := range r.Tools {
			if tool.Strict != strict || !r.mayCall(tool) || compiled.arguments[tool.Name] != nil {
				continue
			}
			arguments := anyArguments
			switch {
			case len(tool.Parameters) == 0:
			case strict:
				arguments, err = compiler.Compile(tool.Parameters, grammar.Strict, style)
				if err != nil {
					return nil, blame(i, err)
				}
			case r.Choice == Required:
				if relaxed, err := compiler.Compile(tool.Parameters, grammar.Lenient, style); err == nil {
					arguments = relaxed
				}
			}
			compiled.arguments[tool.Name] = arguments
		}
	}
	return compiled, nil
}

// call matches one call in a Call pattern, by a declared name or by one of others, which may be nil. What
// precedes the arguments is compiled in the given manner.
func (c *callees) call(pattern string, lead manner, others grammar.Rule) grammar.Rule {
	before, after, _ := strings.Cut(pattern, argumentsPlaceholder)
	head, middle, nameFirst := strings.Cut(before, namePlaceholder)
	if !nameFirst {
		middle, after, _ = strings.Cut(after, namePlaceholder)
	}
	if nameFirst && strings.Contains(middle+after, namePlaceholder) {
		return grammar.Sequence(lead.compile(head), c.namedTwice(middle, after, lead))
	}
	key := core{middle, nameFirst, lead.space, others}
	switch {
	case c.cores[key] != nil:
	case nameFirst:
		c.cores[key] = c.namedFirst(lead.compile(middle), others)
	default:
		c.cores[key] = c.namedLast(offered.compile(middle), others)
	}
	return grammar.Sequence(lead.compile(head), c.cores[key], offered.compile(after))
}

func (c *callees) namedFirst(between, others grammar.Rule) grammar.Rule {
	byName := map[string]grammar.Rule{}
	for name, arguments := range c.arguments {
		byName[name] = grammar.Sequence(between, arguments)
	}
	if others == nil {
		return grammar.Words(byName)
	}
	return grammar.Choice(grammar.Words(byName), grammar.Sequence(others, between, c.anyArguments))
}

// namedTwice matches a call from its name on, where the patterns around its arguments repeat that name.
func (c *callees) namedTwice(middle, after string, lead manner) grammar.Rule {
	byName := map[string]grammar.Rule{}
	closing := offered
	for name, arguments := range c.arguments {
		lead.name = grammar.Literal(name)
		closing.name = lead.name
		byName[name] = grammar.Sequence(lead.compile(middle), arguments, closing.compile(after))
	}
	return grammar.Words(byName)
}

// namedLast follows the schemas of all tools at once, until the name tells which one counts.
func (c *callees) namedLast(between, others grammar.Rule) grammar.Rule {
	var options []grammar.Rule
	var loose []string
	for _, name := range slices.Sorted(maps.Keys(c.arguments)) {
		if arguments := c.arguments[name]; arguments != c.anyArguments {
			options = append(options, grammar.Sequence(arguments, between, grammar.Literal(name)))
		} else {
			loose = append(loose, name)
		}
	}
	if len(loose) > 0 { // else an undeclared name would be the way out for wrong arguments
		names := literals(loose)
		if others != nil {
			names = grammar.Choice(names, others)
		}
		options = append(options, grammar.Sequence(c.anyArguments, between, names))
	}
	return grammar.Choice(options...)
}

// calls matches a run of calls in any spelling that may stand there. Beside prose, marked calls may have
// undeclared names.
func (r *reply) calls(besideProse bool, where func(toolparsers.Spelling) bool) grammar.Rule {
	var options []grammar.Rule
	for i, s := range spellingsOf(r.Syntax) {
		tools := r.callees[notationOf(s)]
		if tools == nil || !where(s) {
			continue
		}
		lead := tolerated
		undeclared := grammar.Rule(nil)
		if besideProse {
			lead, undeclared = inProse, r.undeclared
		}
		if i == 0 {
			lead = offered
		}
		options = append(options, r.run(s, tools, lead, undeclared))
	}
	return grammar.Choice(options...)
}

func atStart(s toolparsers.Spelling) bool  { return s.First }
func anywhere(s toolparsers.Spelling) bool { return !s.First }
func allOfThem(toolparsers.Spelling) bool  { return true }

// run matches calls in one spelling.
func (r *reply) run(s toolparsers.Spelling, tools *callees, lead manner, undeclared grammar.Rule) grammar.Rule {
	call := func(others grammar.Rule) grammar.Rule {
		options := make([]grammar.Rule, len(s.Call))
		for i, pattern := range s.Call {
			options[i] = tools.call(pattern, lead, others)
		}
		return grammar.Choice(options...)
	}
	var first, next grammar.Rule
	switch {
	case !s.Unmarked:
		first = call(undeclared)
		next = first
	case s.Open == "" || undeclared == nil:
		first = call(nil)
		next = first
	default: // the first name has shown that the list holds calls
		first = call(nil)
		next = call(undeclared)
	}
	parts := []grammar.Rule{lead.compile(s.Open), first}
	if !r.isSingle() {
		parts = append(parts, grammar.Repeat(grammar.Sequence(offered.compile(s.Separator), next)))
	}
	return grammar.Sequence(append(parts, offered.compile(s.Close))...)
}

func (r *reply) isSingle() bool { return r.SingleCall || r.Syntax.SingleCall }
