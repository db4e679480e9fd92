package anthropic

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
)

// builtins are the tools that Anthropic defines and the client runs, by their type without its date. They come
// without a schema, since Anthropic's models know them by heart.
var builtins = map[string]struct{ description, parameters string }{
	"bash": {
		"Run a command in a bash session that lasts between calls, and return what it prints. Restart starts a new session.",
		`{"type": "object", "properties": {"command": {"type": "string"}, "restart": {"type": "boolean"}}}`,
	},
	"text_editor": {
		"Work on text files. " + editing + " insert puts insert_text after the line insert_line.",
		editorParameters(`"view", "create", "str_replace", "insert"`, "", `"command", "path"`),
	},
	"memory": {
		"Keep notes for later conversations, in files under /memories. " + editing +
			" insert puts insert_text after the line insert_line; delete removes path; rename moves old_path to new_path.",
		editorParameters(`"view", "create", "str_replace", "insert", "delete", "rename"`, `, "old_path": {"type": "string"}, "new_path": {"type": "string"}`, `"command"`),
	},
}

const editing = "view shows a folder, or a file or its lines in view_range; create writes file_text; str_replace replaces the one occurrence of old_str by new_str;"

func editorParameters(commands, more, required string) string {
	return `{"type": "object", "properties": {"command": {"type": "string", "enum": [` + commands + `]}, "path": {"type": "string"}, ` +
		`"file_text": {"type": "string"}, "old_str": {"type": "string"}, "new_str": {"type": "string"}, "insert_line": {"type": "integer"}, ` +
		`"insert_text": {"type": "string"}, "view_range": {"type": "array", "items": {"type": "integer"}}` + more + `}, "required": [` + required + `]}`
}

var (
	dateOfType = regexp.MustCompile(`_\d{8}$`)
	hostedType = regexp.MustCompile(`^(?:web_search|web_fetch|code_execution|advisor|tool_search_tool|mcp_toolset)`)
)

func (r *request) readTools(list wire.Value) {
	tools := list.AtMost(chat.MaxTools)
	for _, item := range tools {
		declared := item.Required().Object()
		if tool, offered := r.readTool(declared); offered && declared.Get("defer_loading").Bool() {
			r.deferral.Defer(tool.Name)
		}
	}
	if len(tools) > 0 && len(r.Tools) == 0 {
		wire.RefuseHosted(list)
	}
}

// readTool declares a tool, unless it is one that only Anthropic runs.
func (r *request) readTool(declared wire.Object) (tool chat.Tool, offered bool) {
	kind := dateOfType.ReplaceAllString(declared.Get("type").Keyword(), "")
	description := declared.Get("description").Text()
	parameters := wire.Parameters(declared.Get("input_schema").Or(declared.Get("parameters")))
	switch builtin, isBuiltin := builtins[kind]; {
	case kind == "" || kind == "custom" || declared.Get("input_schema").Present():
	case isBuiltin:
		description, parameters = builtin.description, json.RawMessage(builtin.parameters)
		if first := declared.Get("type").Keyword(); first == "text_editor_20241022" || first == "text_editor_20250124" || first == "text_editor_20250429" {
			older := strings.NewReplacer(`"insert_text": {"type": "string"}, `, "", "insert_text", "new_str")
			description, parameters = older.Replace(description), json.RawMessage(older.Replace(builtin.parameters))
		}
	case hostedType.MatchString(kind):
		r.deferral.Unreachable = r.deferral.Unreachable || strings.HasPrefix(kind, "tool_search")
		return tool, false
	case kind == "function": // an OpenAI tool
		declared.Get("input_schema").Required()
	default:
		declared.Get("type").Failf("%.40q is not a tool that this server can offer to a model; declare it with an input_schema", kind)
	}
	if examples := declared.Get("input_examples"); len(examples.List()) > 0 {
		description += "\n\nExamples of its input: " + string(wire.Encode(examples.Raw()))
	}
	tool = wire.NewTool(wire.ToolName(declared.Get("name")), description, parameters, declared.Get("strict").Bool())
	r.fields[fmt.Sprintf("tools[%d]", len(r.Tools))] = declared.Path()
	r.Tools = append(r.Tools, tool)
	return tool, true
}

func (r *request) toolNamed(name string) int {
	return slices.IndexFunc(r.Tools, func(tool chat.Tool) bool { return tool.Name == name })
}

// load returns the text that stands for a reference to a tool.
func (r *request) load(name string) string {
	if i := r.toolNamed(name); i >= 0 {
		return r.deferral.Load(r.Tools[i])
	}
	return name
}

// changeTools reads a block that adds or removes a tool, and returns what the model is told of that.
func (r *request) changeTools(block wire.Part) string {
	tool := block.Get("tool").Required().Object()
	definition := tool.Get("definition").Object()
	name := definition.Get("name").Or(tool.Get("name")).Text()
	switch known := r.toolNamed(name); {
	case block.Type == "tool_removal":
		return "The tool " + name + " can no longer be called."
	case !definition.Present():
	case len(r.Tools) == chat.MaxTools:
		block.Failf("is beyond the limit of %d tools", chat.MaxTools)
	default:
		added, offered := r.readTool(definition)
		if !offered {
			return ""
		}
		if known >= 0 { // the first of a name decides the list
			r.Tools = r.Tools[:len(r.Tools)-1]
		} else {
			r.deferral.Defer(name)
		}
		return r.deferral.Load(added)
	}
	return r.load(name)
}
