package constraint

import (
	"errors"
	"strings"

	"verbatim/internal/grammar"
)

// callee is a tool that may be called.
type callee struct {
	name      string
	others    grammar.Rule // if not nil, it stands for the names that were not declared
	arguments grammar.Rule
}

func (c callee) nameRule() grammar.Rule {
	if c.others != nil {
		return c.others
	}
	return grammar.Literal(c.name)
}

// blame makes a schema's error that of a tool, or of the answer.
func blame(tool int, err error) error {
	if bad, ok := errors.AsType[*grammar.Error](err); ok {
		return &Error{Tool: tool, Path: bad.Path, Reason: bad.Reason}
	}
	return err
}

// compileTools fills in r.tools and r.undeclared. Strict tools go first, so that others cannot use up the
// budget: those are relaxed instead.
func (r *reply) compileTools(compiler *grammar.Compiler) error {
	style := styleOf(r.Syntax)
	anyArguments, err := grammar.NewCompiler().Compile([]byte("true"), grammar.Strict, style)
	if err != nil {
		return err
	}
	var names []string
	for _, strict := range []bool{true, false} {
		for i, tool := range r.Tools {
			if tool.Strict != strict || !r.mayCall(tool) {
				continue
			}
			arguments := anyArguments
			switch {
			case r.Choice == None || len(tool.Parameters) == 0:
			case strict:
				if arguments, err = compiler.Compile(tool.Parameters, grammar.Strict, style); err != nil {
					return blame(i, err)
				}
			case r.Choice == Required:
				if relaxed, err := compiler.Compile(tool.Parameters, grammar.Lenient, style); err == nil {
					arguments = relaxed
				}
			}
			r.tools, names = append(r.tools, callee{name: tool.Name, arguments: arguments}), append(names, tool.Name)
		}
	}
	r.undeclared = callee{others: grammar.Name(names), arguments: anyArguments}
	return nil
}

// calling tells how one run of calls is matched.
type calling struct {
	undeclared bool                            // any name may be called
	bare       bool                            // no trigger came first, so the first name must be a declared one
	afterName  func(grammar.Rule) grammar.Rule // wraps what follows a declared name, or is nil
}

// call matches one call.
func (r *reply) call(how calling, undeclared bool) grammar.Rule {
	var options []grammar.Rule
	for _, pattern := range r.Syntax.Call {
		if undeclared {
			options = append(options, compilePattern(pattern, r.undeclared))
		}
		head, tail, _ := strings.Cut(pattern, namePlaceholder)
		rests := map[string]grammar.Rule{}
		for _, tool := range r.tools {
			rest := compilePattern(tail, tool)
			if how.afterName != nil {
				rest = how.afterName(rest)
			}
			if strings.Contains(head, argumentsPlaceholder) {
				options = append(options, grammar.Sequence(compilePattern(head, tool), tool.nameRule(), rest))
			} else if rests[tool.name] == nil {
				rests[tool.name] = rest
			}
		}
		if len(rests) > 0 {
			options = append(options, grammar.Sequence(frame(head), grammar.Words(rests)))
		}
	}
	return grammar.Choice(options...)
}

func (r *reply) isSingle() bool { return r.SingleCall || r.Syntax.SingleCall }

// calls matches a run of calls and the patterns around it.
func (r *reply) calls(how calling) grammar.Rule {
	s := r.Syntax
	parts := []grammar.Rule{frame(s.Open), r.call(how, how.undeclared && !how.bare)}
	if !r.isSingle() {
		parts = append(parts, grammar.Repeat(grammar.Sequence(frame(s.Separator), r.call(how, how.undeclared))))
	}
	return grammar.Sequence(append(parts, frame(s.Close))...)
}
