package responses

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
)

// builtin is a tool that OpenAI defines and the client runs. OpenAI's models know these by heart; ours are shown a
// function of the same name.
type builtin struct {
	description, parameters string
	kind                    *itemKind
	field                   string // of a call's item, that holds the function's arguments
}

const searchTool = "tool_search"

var builtins = map[string]builtin{
	"apply_patch": {
		description: "Create, update or delete one file. To create one, the diff is its lines, each after a +. To update one, the diff has " +
			"hunks that each begin with a line of @@, and then lines that begin with a space (unchanged), - (removed) or + (added).",
		parameters: `{"type": "object", "properties": {"type": {"type": "string", "enum": ["create_file", "update_file", "delete_file"]}, ` +
			`"path": {"type": "string"}, "diff": {"type": "string"}}, "required": ["type", "path"], "additionalProperties": false}`,
		kind: patchItem, field: "operation",
	},
	"shell": {
		description: "Run shell commands, one after another, and return what they print.",
		parameters: `{"type": "object", "properties": {"commands": {"type": "array", "items": {"type": "string"}}, ` +
			`"timeout_ms": {"type": "integer"}}, "required": ["commands"], "additionalProperties": false}`,
		kind: shellItem, field: "action",
	},
	"local_shell": {
		description: `Run a program and return what it prints. The command is the program and its arguments, such as ["sh", "-c", "ls"].`,
		parameters: `{"type": "object", "properties": {"command": {"type": "array", "items": {"type": "string"}}, ` +
			`"working_directory": {"type": "string"}, "timeout_ms": {"type": "integer"}}, "required": ["command"], "additionalProperties": false}`,
		kind: localShellItem, field: "action",
	},
	searchTool: {
		description: "Search for more tools, and load them.",
		parameters:  `{"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}`,
		kind:        searchItem, field: "arguments",
	},
}

// runsOnClient tells whether a declaration of a builtin is for the client to run.
func runsOnClient(name string, tool wire.Object) bool {
	if name == searchTool {
		return tool.Get("execution").Keyword() == "client"
	}
	return cmp.Or(tool.Get("environment").Object().Get("type").Keyword(), "local") == "local"
}

// function returns what the model is shown. It is strict where the arguments must become an item of a fixed shape.
func (b builtin) function(name string, tool wire.Object) chat.Tool {
	parameters := json.RawMessage(b.parameters)
	if own := tool.Get("parameters"); own.Present() && name == searchTool {
		parameters = wire.Parameters(own)
	}
	return wire.NewTool(name, cmp.Or(tool.Get("description").Text(), b.description), parameters, name != searchTool)
}

// arguments returns those of an earlier call's item, without what the function does not have.
func (b builtin) arguments(item wire.Object) string {
	v := item.Get(b.field)
	if b.kind == searchItem || !v.IsObject() {
		return wire.Arguments(v)
	}
	var members []string
	for _, field := range v.Object().Fields {
		if key := string(wire.Encode(field.Key())); field.Present() && strings.Contains(b.parameters, key+": {") {
			members = append(members, key+": "+string(field.Raw()))
		}
	}
	return "{" + strings.Join(members, ", ") + "}"
}

type patchOperation struct {
	Type string  `json:"type"`
	Path string  `json:"path"`
	Diff *string `json:"diff,omitzero"`
}

type shellAction struct {
	Commands  []string     `json:"commands"`
	Timeout   *json.Number `json:"timeout_ms"`
	MaxOutput *json.Number `json:"max_output_length"`
}

type localShellAction struct {
	Type      string       `json:"type"`
	Command   []string     `json:"command"`
	Env       struct{}     `json:"env"`
	Directory string       `json:"working_directory,omitzero"`
	Timeout   *json.Number `json:"timeout_ms,omitzero"`
}

// fill puts a complete call's arguments in its item. A constraint has held those of fixed shape to it.
func (o *itemObject) fill(kind *itemKind, arguments string) {
	decode := func(into any) any {
		_ = json.Unmarshal([]byte(arguments), into)
		return into
	}
	switch kind {
	case patchItem:
		o.Operation = &patchOperation{Diff: new("")}
		decode(o.Operation)
		if o.Operation.Type == "delete_file" {
			o.Operation.Diff = nil
		}
	case shellItem:
		o.Action = decode(&shellAction{})
		o.Environment = json.RawMessage(`{"type":"local"}`)
	case localShellItem:
		o.Action = decode(&localShellAction{Type: "exec"})
	case searchItem:
		o.Execution, o.Arguments = "client", arguments
		if json.Valid([]byte(arguments)) {
			o.Arguments = json.RawMessage(arguments)
		}
	}
}

// readShellOutput returns what each command printed, and how it ended unless that was well.
func readShellOutput(output wire.Value) string {
	var lines []string
	for _, item := range output.List() {
		result := item.Required().Object()
		outcome := result.Get("outcome").Object()
		lines = append(lines, paragraphs(result.Get("stdout").Text(), result.Get("stderr").Text()))
		if outcome.Get("type").Keyword() == "timeout" {
			lines = append(lines, "The command timed out.")
		} else if code := wire.Arguments(outcome.Get("exit_code")); code != "" && code != "0" {
			lines = append(lines, fmt.Sprintf("The exit code is %s.", code))
		}
	}
	return strings.Join(lines, "\n")
}
