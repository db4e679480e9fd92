package e2e

import (
	"encoding/json"
	"os"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

var specification struct {
	sync.Mutex
	compiler *jsonschema.Compiler
}

// conforms checks values against a named schema of OpenAI's specification. It runs as a subtest, so that only
// this check is skipped where the specification is absent.
func conforms(t *testing.T, name string, values ...document) {
	t.Helper()
	t.Run("conforms to "+name, func(t *testing.T) {
		schema := specifiedSchema(t, name)
		if len(values) == 0 {
			t.Fatal("there is nothing to check")
		}
		for _, value := range values {
			if err := schema.Validate(value.value); err != nil {
				t.Fatalf("%.1500s\n%.3000v", value, err)
			}
		}
	})
}

func specifiedSchema(t testing.TB, name string) *jsonschema.Schema {
	t.Helper()
	const address = "urn:openai"
	path := sharedFile(t, "openai-openapi.json")
	specification.Lock()
	defer specification.Unlock()
	if specification.compiler == nil {
		text, err := os.ReadFile(path)
		must(t, err)
		var whole struct{ Components struct{ Schemas any } }
		must(t, json.Unmarshal(text, &whole))
		compiler := jsonschema.NewCompiler()
		must(t, compiler.AddResource(address, object{"components": object{"schemas": asJSONSchema(whole.Components.Schemas)}}))
		specification.compiler = compiler
	}
	schema, err := specification.compiler.Compile(address + "#/components/schemas/" + name)
	must(t, err)
	return schema
}

// asJSONSchema rewrites what the specification keeps of older dialects: nullable, and a boolean $recursiveAnchor.
func asJSONSchema(value any) any {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			value[i] = asJSONSchema(item)
		}
	case object:
		delete(value, "$recursiveAnchor")
		for key, field := range value {
			value[key] = asJSONSchema(field)
		}
		if value["nullable"] == true {
			return object{"anyOf": []any{value, object{"type": "null"}}}
		}
	}
	return value
}
