package toolparsers

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

// family is one tool format, fitted to a model: all that a built-in format has to say.
type family struct {
	// signed tells that the model shows this format by some sign other than how its template writes a call.
	signed bool
	// usual is how calls are written; its first Call pattern is used to write earlier calls. Others spell
	// what the openers accept besides: a constraint refuses an opener that no spelling goes on from.
	usual  Spelling
	others []Spelling
	// syntax holds what else is special about a reply. Most formats leave it empty.
	syntax Syntax

	// Reading a reply.
	openers []opener // begin a call anywhere in the text
	first   []opener // begin a call only at the start of the answer
	next    []opener // begin a call only straight after another
	closer  pattern  // of optional words, dropped after a call's arguments
	noise   []string // markers that are dropped from the answer
	wrapper pair     // plain-text tags around an answer that follows reasoning
	// begin, if set, returns the state that reads the reply from its start and after each call, reasoning included.
	// The format then lists its Openers in syntax.
	begin func(*scanner) state
	// identify, if set, turns the name and id that the model wrote into those that the client gets.
	identify func(s *scanner, name, id string) (string, string)

	// Writing a prompt; all are optional.
	inline  bool                              // write calls into the content even if the template can write them
	offer   func([]Message, []Tool) []Message // shows the tools where the template does not
	result  func(Message) Message             // rewrites a result that the template has no place for
	rewrite func([]Message) []Message         // applies the family's own rules first; it may change its argument
}

type builtin struct {
	name string
	fit  func(*probe) family
}

// builtins are the formats of this package. Where two fit a model, the earlier wins.
var builtins = []builtin{
	{"internlm2", internLM2},
	{"llama3_json", llama3JSON},
	{"hermes", hermes},
	{"mistral", mistral},
	{"qwen3_xml", qwen3XML},
	{"pythonic", pythonic},
	{"deepseek_v3", deepSeekV3},
	{"deepseek_v31", deepSeekV31},
	{"harmony", harmony},
	{"glm4", glm4},
	{"kimi_k2", kimiK2},
	{"phi4_mini", phi4Mini},
	{"granite", granite},
	{"command_r7b", commandR7B},
	{"gemma4", gemma4},
}

const unknownName = "unknown"

type plugin struct {
	name   string
	detect func(Model) bool
	fit    func(Model) Format
}

var plugins struct {
	sync.Mutex
	list []plugin // only ever appended to
}

func registered() []plugin {
	plugins.Lock()
	defer plugins.Unlock()
	return plugins.list
}

// Register adds a format. Detect asks detect before it tries the built-in formats; with a nil detect the
// format is found only by name. Register panics if the name is taken.
func Register(name string, detect func(Model) bool, fit func(Model) Format) {
	plugins.Lock()
	defer plugins.Unlock()
	if name == unknownName || slices.Contains(namesWith(plugins.list), name) {
		panic(fmt.Sprintf("toolparsers: the format name %q is taken", name))
	}
	plugins.list = append(plugins.list, plugin{name, detect, fit})
}

// Names returns the names that ByName accepts, sorted.
func Names() []string { return namesWith(registered()) }

func namesWith(added []plugin) []string {
	var names []string
	for _, b := range builtins {
		names = append(names, b.name)
	}
	for _, p := range added {
		names = append(names, p.name)
	}
	slices.Sort(names)
	return names
}

// ByName fits the named format to a model, whatever the model's own format is.
func ByName(name string, m Model) (Format, error) {
	for _, p := range registered() {
		if p.name == name {
			return p.fit(m), nil
		}
	}
	for _, b := range builtins {
		if b.name == name {
			p := newProbe(m)
			return newFormat(name, b.fit(p), p), nil
		}
	}
	return nil, fmt.Errorf("no tool format is named %q; the formats are %s", name, strings.Join(Names(), ", "))
}

// format is a built-in Format. It does not change after newFormat.
type format struct {
	name      string
	family    family
	reasoning pair
	plan      plan
}

func newFormat(name string, f family, p *probe) *format {
	fitted := &format{name: name, family: f, reasoning: reasoningOf(p.Model)}
	fitted.makePlan(p)
	return fitted
}

func (f *format) Name() string { return f.name }

func (f *format) NewParser(turn Turn) Parser { return newReply(&f.family, turn, f.reasoning) }
