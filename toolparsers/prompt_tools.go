package toolparsers

import (
	"encoding/json"
	"slices"
	"strings"
)

// maxSchemaDepth bounds how far into a schema the repairs go.
const maxSchemaDepth = 16

// repairTools returns the tools in a form that the template can render, with the same meaning.
func (p plan) repairTools(tools []Tool) []Tool {
	if !p.needDescription && !p.plainTypes && !p.fullSchemas {
		return tools
	}
	tools = slices.Clone(tools)
	for i, tool := range tools {
		function := members(bareDefinition(tool))
		if p.needDescription && tool.Description == "" {
			function = slices.DeleteFunc(function, func(m member) bool { return m.key == "description" })
			function = slices.Insert(function, min(1, len(function)), member{"description", `""`})
		}
		if p.fullSchemas {
			function = withMember(function, "parameters", "{}")
		}
		for n, m := range function {
			if p.fullSchemas && m.key == "parameters" {
				parameters := withMember(withMember(members(m.value), "type", `"object"`), "properties", "{}")
				m.value = withoutTrue(joinMembers(parameters), maxSchemaDepth)
				function[n] = m
			}
			if p.plainTypes && m.key == "parameters" {
				function[n].value = withPlainTypes(m.value, maxSchemaDepth)
			}
		}
		tools[i].Definition = json.RawMessage(`{"type": "function", "function": ` + joinMembers(function) + `}`)
	}
	return tools
}

// withMember gives an object a member, unless it has that and it is not null.
func withMember(object []member, key, value string) []member {
	object = slices.DeleteFunc(object, func(m member) bool { return m == member{key, "null"} })
	if slices.ContainsFunc(object, func(m member) bool { return m.key == key }) {
		return object
	}
	return append(object, member{key, value})
}

// withoutTrue writes {} for each schema of a property or an item that is true.
func withoutTrue(schema string, depth int) string {
	object := members(schema)
	if schema == "true" {
		return "{}"
	}
	if len(object) == 0 || depth == 0 {
		return schema
	}
	for i, m := range object {
		switch m.key {
		case "items":
			object[i].value = withoutTrue(m.value, depth-1)
		case "properties":
			properties := members(m.value)
			for n, property := range properties {
				properties[n].value = withoutTrue(property.value, depth-1)
			}
			object[i].value = joinMembers(properties)
		}
	}
	return joinMembers(object)
}

func joinMembers(object []member) string {
	written := make([]string, len(object))
	for i, m := range object {
		written[i] = quote(m.key) + ": " + m.value
	}
	return "{" + strings.Join(written, ", ") + "}"
}

// withPlainTypes moves into anyOf the types that Hermes' and Command R+'s templates cannot name, such as
// null. It visits what they do: the parameters, and the values of maps.
func withPlainTypes(schema string, depth int) string {
	object := members(schema)
	if len(object) == 0 {
		return schema
	}
	if depth == 0 {
		return "{}"
	}
	for i, m := range object {
		switch {
		case m.key == "type":
			object[i] = plainType(m)
		case m.key == "additionalProperties":
			object[i].value = withPlainTypes(m.value, depth-1)
		case m.key == "properties" && depth == maxSchemaDepth:
			properties := members(m.value)
			for n, property := range properties {
				properties[n].value = withPlainTypes(property.value, depth-1)
			}
			object[i].value = joinMembers(properties)
		}
	}
	return joinMembers(object)
}

func plainType(m member) member {
	names := []json.RawMessage{json.RawMessage(m.value)}
	if m.value[0] == '[' && json.Unmarshal([]byte(m.value), &names) != nil {
		return m
	}
	plain := true
	branches := make([]string, len(names))
	for i, name := range names {
		plain = plain && name[0] == '"' && typeNames[unquote(string(name))]&^nullType != 0
		branches[i] = `{"type": ` + string(name) + `}`
	}
	if plain {
		return m
	}
	return member{"anyOf", "[" + strings.Join(branches, ", ") + "]"}
}
