package grammar

import (
	"bytes"
	"encoding/json"
	"strings"
)

// compileBudget bounds the time and memory of one Compiler: at worst about a second, and 200 MB allocated.
// Each schema adds what a small one takes, so that a request's tools may all be small ones.
const compileBudget, budgetPerSchema = 4_000_000, 6_000

// Error tells why a schema cannot be compiled.
type Error struct {
	Path   string // a JSON pointer into the schema, beginning with #
	Reason string
}

func (e *Error) Error() string { return e.Path + ": " + e.Reason }

// budget is the work that a compilation may still do.
type budget struct{ left int }

// spend panics with an *Error when the budget runs out. Compiler.Compile recovers it.
func (b *budget) spend(n int) {
	b.left -= n
	if b.left < 0 {
		fail("#", "the schema is too large or too complex to enforce")
	}
}

func fail(path, reason string) { panic(&Error{path, reason}) }

// Strictness tells what becomes of the parts of a schema that cannot be enforced.
type Strictness int

// The levels of Strictness.
const (
	Strict  Strictness = iota // they are errors
	Relaxed                   // such a keyword is ignored, but a broken reference is an error
	Lenient                   // a broken reference is ignored too
)

// Compiler compiles the schemas of one request, under one budget. It is not safe for concurrent use.
type Compiler struct {
	// DeclaredKeysOnly reads a schema that has properties, and is silent on other keys, as forbidding those.
	DeclaredKeysOnly bool

	budget budget
	sets   map[string]*dfa // by the keyword and value that they were made from
	both   map[[2]*dfa]*dfa
}

// NewCompiler returns a compiler with a full budget.
func NewCompiler() *Compiler {
	return &Compiler{budget: budget{compileBudget}, sets: map[string]*dfa{}, both: map[[2]*dfa]*dfa{}}
}

// Compile returns the rule for the values that fit a JSON Schema, written in a style. The error is an *Error.
func (c *Compiler) Compile(source []byte, strictness Strictness, style Style) (rule Rule, err error) {
	defer recoverError(&err)
	c.budget.spend(len(source) - budgetPerSchema)
	d := newDocument(c, decode(source), strictness)
	root := []*schema{d.parse(d.root, "#")}
	if style.notation != jsonValue {
		root = append(root, d.leaf(&facts{types: objectType}))
	}
	top := d.node(root...)
	d.solve()
	if !top.possible {
		fail(d.blame(top), "no value satisfies the schema")
	}
	return newBuilder(c, style).root(top), nil
}

// CompilePattern returns the rule for the texts that a regular expression matches whole. The error is an *Error.
func (c *Compiler) CompilePattern(pattern string) (rule Rule, err error) {
	defer recoverError(&err)
	matches, err := compilePattern(&c.budget, "^(?:"+pattern+")$")
	if err != nil {
		return nil, &Error{Reason: "the pattern cannot be enforced: " + err.Error()}
	}
	texts, _ := newLanguage(&c.budget, matches, 0, unbounded)
	if texts.isEmpty() {
		return nil, &Error{Reason: "no text matches the pattern"}
	}
	return &text{language: texts}, nil
}

// recoverError must be deferred.
func recoverError(err *error) {
	switch cause := recover().(type) {
	case nil:
	case *Error:
		*err = cause
	default:
		panic(cause)
	}
}

func decode(source []byte) any {
	decoder := json.NewDecoder(bytes.NewReader(source))
	decoder.UseNumber()
	var root any
	if err := decoder.Decode(&root); err != nil {
		fail("#", "the schema is not valid JSON: "+err.Error())
	}
	return root
}

// intersect is the function of that name, remembered: schemas repeat their formats and ranges.
func (c *Compiler) intersect(x, y *dfa) *dfa {
	key := [2]*dfa{x, y}
	d, known := c.both[key]
	if !known {
		d = intersect(&c.budget, x, y)
		c.both[key] = d
	}
	return d
}

func (c *Compiler) remember(key string, build func() *dfa) *dfa {
	if c.sets[key] == nil {
		c.sets[key] = build()
	}
	return c.sets[key]
}

var (
	escapePointer   = strings.NewReplacer("~", "~0", "/", "~1")
	unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")
)

func childPath(path, key string) string { return path + "/" + escapePointer.Replace(key) }
