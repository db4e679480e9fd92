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
	openers []opener  // begin a call anywhere in the text
	first   []opener  // begin a call only at the start of the answer
	next    []opener  // begin a call only straight after another
	closer  pattern   // of optional words, dropped after a call's arguments
	noise   []pattern // markup that is dropped from the answer
	wrapper pair      // plain-text tags around an answer that follows reasoning
	// members are the keys of a JSON object that holds a call, beside the usual ones.
	members map[string]role
	// channels is set where a reply is a series of messages, reasoning included.
	channels *channels
	// identify, if set, turns the name and id that the model wrote into those that the client gets.
	identify func(s *scanner, name, id string) (string, string)

	// Writing a prompt; all are optional.
	arguments argumentsForm                     // in which the template writes calls in this format, if that is known
	inline    bool                              // write calls into the content even if the template can write them
	offer     func([]Message, []Tool) []Message // shows the tools where the template does not
	result    func(Message) Message             // rewrites a result that the template has no place for
	rewrite   func([]Message) []Message         // applies the family's own rules first; it may change its argument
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
	{"muse", muse},
	{"inkling", inkling},
}

// The names of the formats that only Detect gives.
const (
	unknownName = "unknown"
	learnedName = "learned"
)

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

// laterNames are built-in formats that a program written before them may register. Its own then wins.
var laterNames = []string{"muse", "inkling"}

// Register adds a format. Detect asks detect before it tries the built-in formats; with a nil detect the
// format is found only by name. Register panics if the name is taken.
func Register(name string, detect func(Model) bool, fit func(Model) Format) {
	plugins.Lock()
	defer plugins.Unlock()
	taken := func(p plugin) bool { return p.name == name }
	if name == unknownName || slices.ContainsFunc(plugins.list, taken) || slices.Contains(namesWith(nil), name) && !slices.Contains(laterNames, name) {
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
	return slices.Compact(names)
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
	name    string
	family  family
	framing framing
	bare    family // the openers and spellings of a call that has lost all its markers
	plan    plan
}

// newReader returns a format that reads replies, but has no plan for prompts.
func newReader(name string, f family, frame framing) *format {
	if f.syntax.AnswerOpen != "" || f.channels != nil {
		frame.answer = pair{}
		frame.noise = nil
	} else {
		f.syntax.AnswerOpen = frame.answer.open
		f.syntax.AnswerClose = frame.answer.closePattern()
	}
	f.noise = slices.Concat(f.noise, frame.noise)
	return &format{name: name, family: f, framing: frame, bare: bareCalls(f)}
}

func newFormat(name string, f family, p *probe) *format {
	fitted := newReader(name, f, p.framing)
	fitted.makePlan(p)
	return fitted
}

func (f *format) Name() string { return f.name }

func (f *format) NewParser(turn Turn) Parser { return newReply(f, turn) }
