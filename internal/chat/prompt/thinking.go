package prompt

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"verbatim/internal/conversation"
)

// Variables are set for a template, as JSON.
type Variables = map[string]json.RawMessage

// Thinking is how much a request wants the model to reason. Its zero value leaves that to the template.
type Thinking struct {
	On     *bool
	Effort string
	// EffortTurnsOn tells that an effort asks for reasoning, unless something else says whether there is any.
	EffortTurnsOn bool
}

// efforts are the levels that clients and templates name, in order.
var efforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

// The variables that most templates read, and that are always set.
const (
	usualSwitch = "enable_thinking"
	usualEffort = "reasoning_effort"
)

// controls are the variables by which one template is told how to think.
type controls struct {
	toggle  *toggle             // nil if thinking cannot be turned off
	efforts map[string][]string // the levels that each variable takes
}

// toggle is a variable, and its values as JSON. An empty one leaves it unset.
type toggle struct{ name, on, off string }

var (
	controlWords = []string{"think", "thought", "reason", "effort", "cot"}
	// controlName matches the names of variables, not of fields, that have to do with thinking.
	controlName = regexp.MustCompile(`(?i)[^\w.'"<|/:\[]((?:\w*(?:think|thought|reason|effort)\w*|(?:\w+_)?cot(?:_\w+)?))\b`)
	effortName  = regexp.MustCompile(`(?i)effort|strength|level|depth`)
	textName    = regexp.MustCompile(`(?i)token|content|text|prompt|tag|start|_end|open|close`)
	negatedName = regexp.MustCompile(`(?i)disable|skip|without|(?:^|_)non?_?(?:think|reason)|off$`)
	// toggleWords are the strings that templates take for on and off.
	toggleWords = [][2]string{{"enabled", "disabled"}, {"on", "off"}, {"think", "no_think"}, {"thinking", "chat"}, {"thinking", "non-thinking"}}
)

// findControls tries the variables that the template's tags name.
func (t *Template) findControls(tags []string) {
	const most = 24
	names := []string{usualSwitch, usualEffort}
	for _, tag := range tags {
		lower := strings.ToLower(tag)
		if !slices.ContainsFunc(controlWords, func(word string) bool { return strings.Contains(lower, word) }) {
			continue // which is much quicker than the pattern
		}
		for _, found := range controlName.FindAllStringSubmatch(quotedText.ReplaceAllString(tag, `""`), -1) {
			if len(names) < most && tag[1] != '#' && !slices.Contains(names, found[1]) {
				names = append(names, found[1])
			}
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.Contains(t.source, name) })
	for _, name := range names {
		if t.controls.toggle == nil && !effortName.MatchString(name) && !textName.MatchString(name) {
			t.controls.toggle = t.tryToggle(name)
		}
	}
	t.controls.efforts = map[string][]string{}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return !effortName.MatchString(name) }) {
		t.tryEffort(name)
	}
}

var quotedText = regexp.MustCompile(`(?s)` + quoted)

// question renders a lone question with some variables set, and returns nothing if that fails.
func (t *Template) question(variables Variables) string {
	text, _ := t.Render(conversation.Conversation{Messages: []conversation.Message{{Role: "user", Content: "?"}}}, Options{Variables: variables})
	return text
}

func (t *Template) names(word string) bool {
	return strings.Contains(t.source, `"`+word+`"`) || strings.Contains(t.source, "'"+word+"'")
}

func (t *Template) tryToggle(name string) *toggle {
	var candidates []toggle
	for _, words := range toggleWords {
		if t.names(words[0]) || t.names(words[1]) {
			candidates = append(candidates, toggle{name, strconv.Quote(words[0]), strconv.Quote(words[1])})
		}
	}
	switch {
	case strings.Contains(name, "budget"):
		candidates = []toggle{{name, "", "0"}}
	case negatedName.MatchString(name):
		candidates = []toggle{{name, "false", "true"}}
	case name == usualSwitch:
		candidates = []toggle{{name, "true", "false"}}
	default:
		candidates = append(candidates, toggle{name, "true", "false"})
	}
	for _, c := range candidates {
		on, off := t.question(c.set(true)), t.question(c.set(false))
		if on != off && on != "" && off != "" {
			return &c
		}
	}
	return nil
}

func (c *toggle) set(on bool) Variables {
	variables := Variables{usualSwitch: json.RawMessage(strconv.FormatBool(on))}
	switch {
	case c == nil:
	case on && c.on != "":
		variables[c.name] = json.RawMessage(c.on)
	case !on:
		variables[c.name] = json.RawMessage(c.off)
	}
	return variables
}

// tryEffort finds the levels that a variable takes. One that also has a word for none is a toggle too.
func (t *Template) tryEffort(name string) {
	with := func(level string) string {
		variables := t.controls.toggle.set(true)
		variables[name] = json.RawMessage(strconv.Quote(level))
		return t.question(variables)
	}
	unset := t.question(t.controls.toggle.set(true))
	var taken []string
	matters := false
	for _, level := range efforts {
		text := with(level)
		matters = matters || text != unset
		if text != "" {
			taken = append(taken, level)
		}
	}
	if matters {
		t.controls.efforts[name] = taken
	}
	for _, none := range []string{"none", "no_think", "off", "disabled"} {
		if t.controls.toggle == nil && t.names(none) && with(none) != "" && with(none) != with("high") {
			t.controls.toggle = &toggle{name: name, off: strconv.Quote(none)}
			if with(none) == unset {
				t.controls.toggle.on = strconv.Quote(nearest("medium", slices.DeleteFunc(slices.Clone(taken), func(level string) bool { return !t.names(level) })))
			}
		}
	}
}

// nearest returns the taken level that is closest to one of efforts, and of two the higher. Only none is near none.
func nearest(level string, taken []string) string {
	wanted := slices.Index(efforts, level)
	for distance := range efforts {
		for _, at := range []int{wanted + distance, wanted - distance} {
			if at < len(efforts) && (at > 0 || at == wanted) && slices.Contains(taken, efforts[at]) {
				return efforts[at]
			}
		}
	}
	return level
}

// with returns what is wanted once variables, in any of the usual spellings, have had their say.
func (w Thinking) with(variables Variables, own *toggle) Thinking {
	for _, name := range []string{"thinking", usualSwitch} {
		if value := string(variables[name]); value == "true" || value == "false" {
			w.On = new(value == "true")
		}
	}
	if own != nil && own.name != usualEffort {
		if value := string(variables[own.name]); value != "" && (value == own.on || value == own.off) {
			w.On = new(value == own.on)
		}
	}
	_ = json.Unmarshal(variables[usualEffort], &w.Effort) // anything but a string is the template's business
	return w
}

// Variables returns the server's defaults, overridden by a request's thinking and then by its own variables, with
// thinking told in the template's own way. Unheard tells that thinking is off, and the template has no way to say so.
func (t *Template) Variables(defaults Variables, asked Thinking, given Variables) (variables Variables, unheard bool) {
	toggle := t.controls.toggle
	wanted := Thinking{}.with(defaults, toggle)
	if asked.Effort == "none" && asked.On == nil {
		asked.On = new(false)
	}
	if asked.EffortTurnsOn && asked.Effort != "" {
		wanted.On = cmp.Or(wanted.On, new(true))
	}
	wanted = Thinking{On: cmp.Or(asked.On, wanted.On), Effort: cmp.Or(asked.Effort, wanted.Effort)}.with(given, toggle)
	if wanted.Effort == "none" {
		wanted.On = cmp.Or(wanted.On, new(false))
	}
	isOff := wanted.On != nil && !*wanted.On

	variables = Variables{}
	maps.Copy(variables, defaults)
	if wanted.On != nil {
		maps.Copy(variables, toggle.set(*wanted.On))
	}
	for _, name := range append(slices.Collect(maps.Keys(t.controls.efforts)), usualEffort) {
		if wanted.Effort != "" && (!isOff || toggle == nil || toggle.name != name) {
			variables[name], _ = json.Marshal(wanted.Effort)
		}
	}
	maps.Copy(variables, given)
	for name, taken := range t.controls.efforts {
		var level string
		switch {
		case json.Unmarshal(variables[name], &level) != nil || !slices.Contains(efforts, level):
		case len(taken) == 0:
			delete(variables, name)
		default:
			variables[name], _ = json.Marshal(nearest(level, taken))
		}
	}
	return variables, isOff && toggle == nil
}
