// Package grammartest makes random schemas and random models for the tests of constraints, and judges
// their output with an independent validator.
package grammartest

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Validator returns a function that tells why a JSON text does not fit a schema, formats included.
func Validator(schema []byte) (func(text string) error, error) {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(string(schema)))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // loads nothing
	if err := compiler.AddResource("mem:///schema.json", document); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile("mem:///schema.json")
	if err != nil {
		return nil, err
	}
	return func(text string) error {
		if !utf8.ValidString(text) {
			return fmt.Errorf("%q is not UTF-8", text)
		}
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		if err != nil {
			return err
		}
		return compiled.Validate(value)
	}, nil
}

type object = map[string]any

type generator struct{ *rand.Rand }

func pick[T any](g generator, options ...T) T { return options[g.IntN(len(options))] }

// Schema returns a random schema, which may be unsatisfiable.
func Schema(r *rand.Rand) []byte {
	g := generator{r}
	return g.finish(g.schema(3))
}

// Parameters is Schema for a tool's arguments.
func Parameters(r *rand.Rand) []byte {
	g := generator{r}
	return g.finish(g.record(2))
}

func (g generator) finish(root object) []byte {
	tree := object{"$ref": "#/$defs/tree"}
	root["$defs"] = object{
		"leaf": g.scalar(),
		"tree": object{"type": "object", "additionalProperties": false, "required": []string{"v"}, "properties": object{
			"v": object{"$ref": "#/$defs/leaf"}, "next": object{"anyOf": []any{tree, object{"type": "null"}}},
			"kids": object{"type": "array", "items": tree, "maxItems": 2},
		}},
	}
	text, err := json.Marshal(root)
	if err != nil {
		panic(err)
	}
	return text
}

// sometimes sets each keyword, one time in three, to one of its values.
func (g generator) sometimes(s object, keyword string, values ...any) {
	if g.IntN(3) == 0 {
		s[keyword] = pick(g, values...)
	}
}

func (g generator) schema(depth int) object {
	if depth == 0 {
		return g.scalar()
	}
	switch g.IntN(12) {
	case 0, 1:
		return g.record(depth)
	case 2:
		return g.dictionary(depth)
	case 3, 4:
		return g.list(depth)
	case 5:
		return object{pick(g, "anyOf", "anyOf", "oneOf"): []any{g.schema(depth - 1), g.schema(depth - 1), g.scalar()}}
	case 6:
		part := pick(g, g.text, g.number, func() object { return g.record(depth) }, func() object { return g.list(depth) })
		return object{"allOf": []any{part(), part()}}
	case 7:
		return object{"$ref": pick(g, "#/$defs/leaf", "#/$defs/tree")}
	}
	return g.scalar()
}

func (g generator) scalar() object {
	switch g.IntN(9) {
	case 0, 1, 2:
		return g.text()
	case 3, 4, 5:
		return g.number()
	case 6:
		return object{"type": pick[any](g, "boolean", "null", []string{"string", "null"}, []string{"integer", "string", "boolean"})}
	case 7:
		return object{"const": pick[any](g, nil, 1.5, "青\n\"", []any{1, object{"a": true}}, object{"k": "v", "n": []int{}})}
	}
	return object{"enum": pick(g, []any{"red", "redder", "青", "🟢", `a\b`, ""}, []any{1, 12, -3.5, "two", nil, false})}
}

func (g generator) text() object {
	s := object{"type": "string"}
	g.sometimes(s, "minLength", 0, 1, 3, 12)
	g.sometimes(s, "maxLength", 0, 2, 5, 20, 45, 500000)
	if g.IntN(4) == 0 {
		s["format"] = pick(g, "date", "time", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "uri", "uri-reference", "uuid", "json-pointer")
		return s
	}
	g.sometimes(s, "pattern", `^[A-C]\d{2}$`, `^(ab|青)*$`, `x+y`, `^[^a-z]{2,4}$`, `^\p{Greek}+$`, `^a|b$`, `(?i)^ks!$`, `^["\\\n']{1,3}$`, `^[😀-😎]?.$`)
	return s
}

func (g generator) number() object {
	s := object{"type": pick(g, "integer", "number")}
	limits := []any{0, 1, -1, 7, 120, -35, 0.5, -0.25, 99.99, 1000, 1e-3, 9007199254740991}
	g.sometimes(s, pick(g, "minimum", "exclusiveMinimum"), limits...)
	g.sometimes(s, pick(g, "maximum", "exclusiveMaximum"), limits...)
	if g.IntN(2) == 0 {
		g.sometimes(s, "multipleOf", 1, 3, 10, 0.5, 0.01, 2.5)
	}
	return s
}

func (g generator) list(depth int) object {
	s := object{"type": "array", "items": pick[any](g, g.schema(depth-1), g.schema(depth-1), g.scalar(), true, false)}
	g.sometimes(s, "prefixItems", []any{g.scalar()}, []any{g.scalar(), g.schema(depth - 1)})
	g.sometimes(s, "minItems", 1, 2, 3)
	g.sometimes(s, "maxItems", 0, 2, 4)
	return s
}

func (g generator) record(depth int) object {
	properties := object{}
	required := []string{}
	for _, name := range []string{"a", "ab", "name", "größe", "from_"} {
		if g.IntN(2) == 0 {
			properties[name] = g.schema(depth - 1)
			if g.IntN(2) == 0 {
				required = append(required, name)
			}
		}
	}
	s := object{"type": "object", "properties": properties, "required": required}
	if g.IntN(4) > 0 {
		s["additionalProperties"] = pick[any](g, false, false, g.scalar())
	}
	if g.IntN(3) == 0 {
		g.sometimes(s, "minProperties", 1, 3)
		g.sometimes(s, "maxProperties", 1, 3)
	}
	return s
}

func (g generator) dictionary(depth int) object {
	s := object{"type": "object", "additionalProperties": g.schema(depth - 1)}
	s["propertyNames"] = pick[any](g, true, object{"enum": []string{"a", "ab", "青"}}, object{"pattern": "^[ab]{1,2}$"}, object{"maxLength": 1})
	g.sometimes(s, "properties", object{"a": g.scalar()}, object{"ab": false})
	g.sometimes(s, "minProperties", 1, 3, 6)
	g.sometimes(s, "maxProperties", 2, 7)
	return s
}
