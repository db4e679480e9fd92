package toolparsers

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// types is a set of JSON types.
type types int

const (
	stringType types = 1 << iota
	numberType
	booleanType
	nullType
	arrayType
	objectType
	anyType = objectType<<1 - 1
)

var typeNames = map[string]types{
	"string": stringType, "number": numberType, "integer": numberType, "boolean": booleanType,
	"null": nullType, "array": arrayType, "object": objectType,
}

// typeOfJSON returns the type of the value that text begins, or none if it is empty.
func typeOfJSON(text []byte) types {
	if len(text) == 0 {
		return 0
	}
	switch text[0] {
	case '"':
		return stringType
	case 't', 'f':
		return booleanType
	case 'n':
		return nullType
	case '[':
		return arrayType
	case '{':
		return objectType
	}
	return numberType
}

// maxSchemaSteps bounds the walk for one argument, which references could make endless.
const maxSchemaSteps = 1000

// schema answers which types a value in a tool's arguments may have.
type schema struct {
	root  any
	nodes []map[string]any // that describe the value, with those that they refer to or combine
}

func newSchema(parameters json.RawMessage) schema {
	var root any
	_ = json.Unmarshal(parameters, &root) // without one, every argument may have any type
	return schema{root: root}.of(root)
}

// of returns the schema that the given nodes make.
func (s schema) of(queue ...any) schema {
	s.nodes = nil
	for step := 0; step < min(len(queue), maxSchemaSteps); step++ {
		node, ok := queue[step].(map[string]any)
		if !ok {
			continue
		}
		s.nodes = append(s.nodes, node)
		if reference, ok := node["$ref"].(string); ok {
			queue = append(queue, s.resolve(reference))
		}
		for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
			branches, _ := node[keyword].([]any)
			queue = append(queue, branches[:min(len(branches), max(0, maxSchemaSteps-len(queue)))]...)
		}
	}
	return s
}

// member returns the schema of an object's member.
func (s schema) member(key string) schema {
	var declared, others []any
	for _, node := range s.nodes {
		properties, _ := node["properties"].(map[string]any)
		if property, ok := properties[key]; ok {
			declared = append(declared, property)
		}
		others = append(others, node["additionalProperties"])
	}
	if declared == nil {
		return s.of(others...)
	}
	return s.of(declared...)
}

// item returns the schema of an array's item.
func (s schema) item(index int) schema {
	var items []any
	for _, node := range s.nodes {
		if first, _ := node["prefixItems"].([]any); index < len(first) {
			items = append(items, first[index])
		} else {
			items = append(items, node["items"])
		}
	}
	return s.of(items...)
}

// keys returns the keys that an object declares. It is never nil.
func (s schema) keys() []string {
	keys := []string{}
	for _, node := range s.nodes {
		properties, _ := node["properties"].(map[string]any)
		keys = slices.AppendSeq(keys, maps.Keys(properties))
	}
	return keys
}

// types returns the types that the value may have, which are all where the schema does not say.
func (s schema) types() types {
	var found types
	for i, node := range s.nodes {
		found |= ownTypes(node)
		if i == 0 && found != 0 && len(s.nodes) > 1 && isComposed(node) {
			break // what it combines can only narrow that
		}
	}
	return cmp.Or(found, anyType)
}

func isComposed(node map[string]any) bool {
	return node["$ref"] != nil || node["anyOf"] != nil || node["oneOf"] != nil || node["allOf"] != nil
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

func (s schema) resolve(reference string) any {
	value := s.root
	for _, step := range strings.Split(reference, "/")[1:] {
		node, _ := value.(map[string]any)
		value = node[pointerEscapes.Replace(step)]
	}
	return value
}

func ownTypes(node map[string]any) types {
	var found types
	names, ok := node["type"].([]any)
	if !ok {
		names = []any{node["type"]}
	}
	for _, name := range names {
		text, _ := name.(string)
		found |= typeNames[strings.ToLower(text)]
	}
	if found == 0 {
		values, _ := node["enum"].([]any)
		if value, ok := node["const"]; ok {
			values = []any{value}
		}
		for _, value := range values {
			found |= typeOfJSON(marshal(value))
		}
	}
	if found != 0 && node["nullable"] == true {
		found |= nullType
	}
	return found
}
