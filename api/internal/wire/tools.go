package wire

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"verbatim/internal/chat"
)

// ToolName reads a function's name. It refuses the characters that the formats use to end one.
func ToolName(v Value) string {
	const maxLength = 256
	name := v.Required().Text()
	unfit := func(r rune) bool {
		return unicode.IsControl(r) || strings.ContainsRune("\"'\\<>[]{}()", r)
	}
	if strings.TrimSpace(name) == "" || len(name) > maxLength || strings.ContainsFunc(name, unfit) {
		v.Failf("must be a name of 1 to %d bytes without quotes, brackets or control characters", maxLength)
	}
	return name
}

// Arguments reads those of an earlier call, as JSON or as a string of it. It takes any: they are what the model
// once wrote, right or wrong.
func Arguments(v Value) string {
	if v.IsString() {
		return v.Text()
	}
	return string(v.raw)
}

// WithField returns an object without its null fields, and with one field replaced or added.
func WithField(object Object, key string, value json.RawMessage) json.RawMessage {
	var fields []string
	add := func(key string, value json.RawMessage) {
		fields = append(fields, string(Encode(key))+": "+string(value))
	}
	for _, field := range object.Fields {
		if field.Present() && field.Key() == key {
			add(key, value)
		} else if field.Present() {
			add(field.Key(), field.Raw())
		}
	}
	if !object.Get(key).Present() {
		add(key, value)
	}
	return json.RawMessage("{" + strings.Join(fields, ", ") + "}")
}

// NoParameters is the schema of a function that takes no arguments.
var NoParameters = json.RawMessage(`{"type": "object", "properties": {}}`)

// Parameters reads a function's schema, which may be absent or empty.
func Parameters(v Value) json.RawMessage {
	if len(v.Object().Fields) == 0 {
		return NoParameters
	}
	return v.raw
}

// NewTool returns a tool, with the definition that templates expect.
func NewTool(name, description string, parameters json.RawMessage, strict bool) chat.Tool {
	definition := `{"type": "function", "function": {"name": ` + string(Encode(name)) +
		`, "description": ` + string(Encode(description)) + `, "parameters": ` + string(parameters) + `}}`
	return chat.Tool{Name: name, Description: description, Parameters: parameters, Strict: strict, Definition: json.RawMessage(definition)}
}

// RefuseHosted records that all of a request's tools would have to run on the server. Without them the model would
// make up what they return.
func RefuseHosted(tools Value) {
	tools.Failf("has only tools that run at the API's provider, such as web search; this server runs none, so offer the model tools that the client runs")
}

// Deferral follows the tools that a request keeps out of the prompt's list until its conversation loads them.
type Deferral struct {
	deferred, loaded []string
	// Unreachable tells that the model has no way to load a tool.
	Unreachable bool
}

// Defer keeps a tool out of the list.
func (d *Deferral) Defer(name string) { d.deferred = append(d.deferred, name) }

// Load returns the text that shows the model a tool, for the place in the conversation that loads it.
func (d *Deferral) Load(tool chat.Tool) string {
	if !slices.Contains(d.loaded, tool.Name) {
		d.loaded = append(d.loaded, tool.Name)
	}
	return "This tool can now be called:\n" + string(tool.Definition)
}

// Apply sets a request's Unlisted tools. It lists those that the model could not otherwise learn of, and all if the
// list would be empty, since a template says how to call tools only beside its list.
func (d *Deferral) Apply(request *chat.Request) {
	request.Unlisted = map[string]bool{}
	for _, name := range d.deferred {
		request.Unlisted[name] = slices.Contains(d.loaded, name) || !d.Unreachable && name != request.OnlyTool
	}
	if !slices.ContainsFunc(request.Tools, func(tool chat.Tool) bool { return !request.Unlisted[tool.Name] }) {
		request.Unlisted = nil
	}
}
