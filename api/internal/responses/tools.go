package responses

import (
	"cmp"
	"slices"
	"strings"

	"verbatim/api/internal/openai"
	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
)

// declaration is a tool as the client knows it. The model sees every tool as a plain function.
type declaration struct {
	namespace, name string
	kind            *itemKind // of its calls
	path            string    // in the request
}

// flatName is the name that the model sees. It depends on no other tool, so that history renders the same.
func flatName(namespace, name string) string {
	if namespace == "" {
		return name
	}
	return strings.TrimRight(namespace, "_") + "__" + name
}

// scope is where a list of tools stands.
type scope struct {
	namespace string
	preface   string // describes the namespace, and goes before the description of its first tool
	// loaded is set in the midst of a conversation. It gets the texts that show the tools to the model.
	loaded *[]string
}

// readTools declares a list of tools and returns them as a response repeats them. It skips hosted tools.
func (r *request) readTools(list wire.Value, in scope) []toolObject {
	repeated := []toolObject{}
	for _, item := range list.AtMost(chat.MaxTools) {
		tool := item.Required().Object()
		kind := cmp.Or(tool.Get("type").Keyword(), "function")
		switch b, isBuiltin := builtins[kind]; {
		case kind == "function" || kind == "custom" || kind == "namespace":
			repeated = append(repeated, r.readOwnTool(kind, tool, in))
			in.preface = ""
		case isBuiltin && runsOnClient(kind, tool):
			r.declare(tool, in, declaration{name: kind, kind: b.kind, path: item.Path()}, b.function(kind, tool))
			repeated = append(repeated, toolObject{Type: kind, Execution: tool.Get("execution").Keyword()})
		case strings.HasPrefix(kind, "computer"):
			tool.Get("type").Failf("%.40q is not a tool that this server can offer to a model; declare it as a function", kind)
		}
	}
	return repeated
}

func (r *request) readOwnTool(kind string, tool wire.Object, in scope) toolObject {
	path := tool.Path()
	if nested := tool.Get(kind); nested.IsObject() { // as in chat completions
		tool = nested.Object()
	}
	d := declaration{namespace: in.namespace, name: wire.ToolName(tool.Get("name")), kind: functionItem, path: path}
	entry := toolObject{Type: kind, Name: d.name, Description: new(tool.Get("description").Text())}
	name, description := flatName(in.namespace, d.name), paragraphs(in.preface, *entry.Description)
	switch {
	case kind == "namespace" && in.namespace != "":
		tool.Failf("is a namespace within a namespace")
	case kind == "namespace":
		entry.Tools = r.readTools(tool.Get("tools").Required(), scope{d.name, description, in.loaded})
	case kind == "custom":
		d.kind = customItem
		r.declare(tool, in, d, wire.NewTool(name, paragraphs(description, describeFormat(tool)), customParameters, true))
	default:
		function := wire.NewTool(name, description, wire.Parameters(tool.Get("parameters")), tool.Get("strict").Bool())
		entry.Parameters, entry.Strict = function.Parameters, &function.Strict
		r.declare(tool, in, d, function)
	}
	return entry
}

// loadTools declares tools in the midst of a conversation, and returns the text that shows them to the model.
func (r *request) loadTools(list wire.Value) string {
	var texts []string
	r.readTools(list, scope{loaded: &texts})
	return strings.Join(texts, "\n\n")
}

// declare keeps the first of two equal declarations, and refuses two tools that the model could not tell apart.
func (r *request) declare(given wire.Object, in scope, d declaration, tool chat.Tool) {
	switch other, taken := r.declared[tool.Name]; {
	case !taken && len(r.Tools) == chat.MaxTools:
		given.Failf("is beyond the limit of %d tools", chat.MaxTools)
	case !taken:
		r.declared[tool.Name] = d
		r.Tools = append(r.Tools, tool)
		if in.loaded != nil || given.Get("defer_loading").Bool() {
			r.deferral.Defer(tool.Name)
		}
	case other.namespace != d.namespace || other.kind != d.kind:
		given.Failf("would have the same name as %s, %q", other.path, tool.Name)
	}
	if in.loaded != nil {
		*in.loaded = append(*in.loaded, r.deferral.Load(tool))
	}
}

func paragraphs(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "\n\n" + second
}

// describeFormat shows the model a custom tool's grammar, which is not enforced.
func describeFormat(tool wire.Object) string {
	format := tool.Get("format").Object()
	if definition := format.Get("definition").Text(); definition != "" {
		return "The input must match this " + format.Get("syntax").Text() + " grammar:\n" + definition
	}
	return ""
}

// readToolChoice returns the choice as a response repeats it.
func (r *request) readToolChoice(v wire.Value) any {
	modes := map[chat.ToolChoice]string{chat.ToolsAuto: "auto", chat.ToolsNone: "none", chat.ToolsRequired: "required"}
	if !v.IsObject() {
		r.ToolChoice = openai.ReadToolMode(v)
		return modes[r.ToolChoice]
	}
	choice := v.Object()
	kind := choice.Get("type").Keyword()
	if _, isBuiltin := builtins[kind]; isBuiltin {
		r.ToolChoice, r.OnlyTool = chat.ToolsRequired, kind
		return toolObject{Type: kind}
	}
	switch kind {
	case "function", "custom", "":
		r.ToolChoice, r.OnlyTool = chat.ToolsRequired, r.chosenName(choice)
		d := r.declared[r.OnlyTool]
		return toolObject{Type: map[bool]string{false: "function", true: "custom"}[d.kind == customItem], Name: d.name}
	case "allowed_tools":
		r.ToolChoice = openai.ReadToolMode(choice.Get("mode"))
		r.keepTools(choice.Get("tools").Required().AtMost(chat.MaxTools))
		return modes[r.ToolChoice]
	default:
		choice.Get("type").Failf("must be function, custom or allowed_tools; this server runs no hosted tools")
		return nil
	}
}

// chosenName returns the model's name for a tool. Its namespace may be left out.
func (r *request) chosenName(choice wire.Object) string {
	choice = choice.Get("function").Or(choice.Value).Object()
	name := flatName(choice.Get("namespace").Text(), wire.ToolName(choice.Get("name")))
	if _, known := r.declared[name]; !known {
		for _, tool := range r.Tools {
			if r.declared[tool.Name].name == name {
				return tool.Name
			}
		}
	}
	return name
}

func (r *request) keepTools(allowed []wire.Value) {
	names := map[string]bool{}
	namespaces := map[string]bool{}
	for _, item := range allowed {
		switch tool := item.Required().Object(); tool.Get("type").Keyword() {
		case "function", "custom", "":
			names[r.chosenName(tool)] = true
		case "namespace":
			namespaces[wire.ToolName(tool.Get("name"))] = true
		default:
			names[tool.Get("type").Keyword()] = true
		}
	}
	r.Tools = slices.DeleteFunc(r.Tools, func(tool chat.Tool) bool {
		return !names[tool.Name] && !namespaces[r.declared[tool.Name].namespace]
	})
}
