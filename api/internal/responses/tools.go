package responses

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/openai"
	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
)

// declaration is a tool as the client knows it. The model sees every tool as a plain function.
type declaration struct {
	namespace, name string
	custom          bool
	path            string // in the request
}

// flatName is the name that the model sees. It depends on no other tool, so that history renders the same.
func flatName(namespace, name string) string {
	if namespace == "" {
		return name
	}
	return strings.TrimRight(namespace, "_") + "__" + name
}

// readTools declares a list of tools and returns them as a response repeats them. It skips hosted tools. The
// preface describes their namespace, and goes before the description of the first.
func (r *request) readTools(list wire.Value, namespace, preface string) []gin.H {
	repeated := []gin.H{}
	for _, item := range list.List() {
		tool := item.Required().Object()
		kind := cmp.Or(tool.Get("type").Keyword(), "function")
		if kind != "function" && kind != "custom" && kind != "namespace" {
			continue
		}
		if nested := tool.Get(kind); nested.IsObject() { // as in chat completions
			tool = nested.Object()
		}
		d := declaration{namespace: namespace, name: wire.ToolName(tool.Get("name")), custom: kind == "custom", path: item.Path()}
		description := tool.Get("description").Text()
		entry := gin.H{"type": kind, "name": d.name, "description": description}
		description = paragraphs(preface, description)
		switch {
		case kind == "namespace" && namespace != "":
			item.Failf("is a namespace within a namespace")
		case kind == "namespace":
			entry["tools"] = r.readTools(tool.Get("tools").Required(), d.name, description)
		case d.custom:
			r.declare(item, d, wire.NewTool(flatName(namespace, d.name), paragraphs(description, describeFormat(tool)), customParameters, true))
		default:
			function := wire.NewTool(flatName(namespace, d.name), description, wire.Parameters(tool.Get("parameters")), tool.Get("strict").Bool())
			entry["parameters"], entry["strict"] = function.Parameters, function.Strict
			r.declare(item, d, function)
		}
		repeated = append(repeated, entry)
		preface = ""
	}
	return repeated
}

// declare keeps the first of two equal declarations, and refuses two tools that the model could not tell apart.
func (r *request) declare(item wire.Value, d declaration, tool chat.Tool) {
	switch other, taken := r.declared[tool.Name]; {
	case !taken && len(r.Tools) == chat.MaxTools:
		item.Failf("is beyond the limit of %d tools", chat.MaxTools)
	case !taken:
		r.declared[tool.Name] = d
		r.Tools = append(r.Tools, tool)
	case other.namespace != d.namespace || other.custom != d.custom:
		item.Failf("would have the same name as %s, %q", other.path, tool.Name)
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
	switch choice := v.Object(); choice.Get("type").Keyword() {
	case "function", "custom", "":
		r.ToolChoice, r.OnlyTool = chat.ToolsRequired, r.chosenName(choice)
		d := r.declared[r.OnlyTool]
		return gin.H{"type": map[bool]string{false: "function", true: "custom"}[d.custom], "name": d.name}
	case "allowed_tools":
		r.ToolChoice = openai.ReadToolMode(choice.Get("mode"))
		r.keepTools(choice.Get("tools").Required().List())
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
	if len(allowed) > chat.MaxTools {
		allowed[chat.MaxTools].Failf("is beyond the limit of %d tools", chat.MaxTools)
		return
	}
	for _, item := range allowed {
		switch tool := item.Required().Object(); tool.Get("type").Keyword() {
		case "function", "custom", "":
			names[r.chosenName(tool)] = true
		case "namespace":
			namespaces[wire.ToolName(tool.Get("name"))] = true
		}
	}
	r.Tools = slices.DeleteFunc(r.Tools, func(tool chat.Tool) bool {
		return !names[tool.Name] && !namespaces[r.declared[tool.Name].namespace]
	})
}
