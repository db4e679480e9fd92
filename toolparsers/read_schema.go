package toolparsers

import (
	"encoding/json"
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

// schema answers which types a tool's arguments may have.
type schema struct {
	root  any
	steps int
}

func newSchema(parameters json.RawMessage) *schema {
	s := &schema{}
	if json.Unmarshal(parameters, &s.root) != nil {
		s.root = nil // every argument may then have any type
	}
	return s
}

// typesOf returns the types that an argument may have, which are all where the schema does not say.
func (s *schema) typesOf(key string) types {
	s.steps = 0
	found := s.walk(s.root, func(node map[string]any) types {
		properties, _ := node["properties"].(map[string]any)
		if property, ok := properties[key]; ok {
			return s.walk(property, ownTypes)
		}
		return s.walk(node["additionalProperties"], ownTypes)
	})
	if found == 0 {
		return anyType
	}
	return found
}

// walk returns what own says of a node, or else of the nodes that it refers to or combines.
func (s *schema) walk(value any, own func(map[string]any) types) types {
	node, ok := value.(map[string]any)
	s.steps++
	if !ok || s.steps > maxSchemaSteps {
		return 0
	}
	found := own(node)
	if found != 0 {
		return found
	}
	if reference, ok := node["$ref"].(string); ok {
		found = s.walk(s.resolve(reference), own)
	}
	for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
		branches, _ := node[keyword].([]any)
		for _, branch := range branches {
			found |= s.walk(branch, own)
		}
	}
	return found
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

func (s *schema) resolve(reference string) any {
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
