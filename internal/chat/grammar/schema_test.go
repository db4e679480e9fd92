package grammar

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"verbatim/internal/chat/grammar/grammartest"
)

// documents lists schemas with texts that they accept and refuse, separated by " | ".
var documents = []struct{ schema, good, bad string }{
	{`true`, `{"a":[1,-0.5e+10,"\/",null],"":{}} | 123456789012345678901234567890 | "\ud83d\ude00\u0000"`,
		`{"a":1,"a":2} | {"a":1,"\u0061":2} | [1,] | 01 | 1. | "\ud83d" | "\udc00" | "\ud83d\u0041" | "\x41" | ` +
			"\"\n\" | \"\xff\" | \"\xc0\x80\" | \"\xed\xa0\x80\" | \"\xe9\x9d\" | 1" + strings.Repeat("0", maxNumberLength)},
	{`{"type":"array"}`, "[\n" + strings.Repeat(" ", 32) + "1\r\n]", "[\n\n] | [" + strings.Repeat(" ", 33) + "] | {}"},
	{`{"properties":{"a":{"type":"integer"},"ab":{"type":"null"}},"required":["ab"],"additionalProperties":false}`,
		`{"ab":null} | { "ab" : null , "a" : 1 } | {"a":1,"a\u0062":null} | 5`, `{} | {"a":1} | {"ab":null,"ab":null} | {"ab":null,"b":1}`},
	{`{"properties":{"a":{"type":"integer"}}}`, `{"b":"x","a":1,"aa":2}`, `{"a":"x"} | {"a":1,"a":"x"}`},
	{`{"type":"number","minimum":0,"maximum":1}`, `0 | 1.000 | 0.75 | 1e-5 | 5e-05 | 9.9E-1`, `-0.1 | 1.01 | 1e5 | 1e+1 | 2e-0 | 11e-1`},
	{`{"type":"number","minimum":0.0000025,"maximum":3e10}`, `2.5e-6 | 2.51e-06 | 1e-5 | 3.0e+10 | 9e9`, `2.4e-6 | 2e-6 | 9e-7 | 3.01e10 | 1e11 | -3e-6`},
	{`{"type":"number","minimum":-1200,"exclusiveMaximum":-0.01}`, `-1.2e3 | -1.1e-2`, `-1.21e3 | -1e-2 | -9e-3 | 1e1`},
	{`{"type":"number","exclusiveMinimum":0}`, `0.0001 | 2E10 | 3e-7`, `0 | 0.0 | 0e1 | -1`},
	{`{"type":"number","minimum":1,"maximum":2,"exclusiveMaximum":true}`, `1 | 1.99999`, `2 | 1.99999999999999999999 | 1e-1`},
	{`{"type":"number","minimum":-1.7976931348623157e308,"maximum":1.7976931348623157e308}`, `-5.5 | 1000000`, `"5"`},
	{`{"type":"integer","multipleOf":1000,"minimum":-9007199254740991,"maximum":9007199254740991}`, `0 | -17000`, `1500 | 9007199254741000`},
	{`{"multipleOf":0.05}`, `1.15 | 2 | -0.100`, `1.16 | 0.051`},
	{`{"enum":[1.0,2e2,"é",{"a":[1]}]}`, `1 | 1.0 | 200 | "\u00E9" | { "a": [ 1 ] }`, `2 | "e" | {"a":[]}`},
	{`{"type":"string","enum":["a",null],"description":"x","default":"b","x-extra":1,"maxLength":null}`, `"a"`, `null`},
	{`{"items":[{"type":"null"},{"type":"string"}],"additionalItems":false}`, `[null] | [null,""]`, `[""] | [null,"",1]`},
	{`{"patternProperties":{"^x":{"type":"integer"}},"additionalProperties":false}`, `{"x1":1,"x":2}`, `{"y":1} | {"x":""}`},
	{`{"anyOf":[{"not":{}},{"type":"string","format":"made-up"}]}`, `"x"`, `1`},
	{`{"$id":"urn:s","$defs":{"a/b c":{"$anchor":"n","type":"null"}},"prefixItems":[{"$ref":"#/$defs/a~1b%20c"},{"$ref":"#n"},{"$ref":"urn:s#/prefixItems/0"}]}`,
		`[null,null,null]`, `[1] | [null,1] | [null,null,1]`},
	{`{"oneOf":[{"$ref":"#/$defs/cat"},{"$ref":"#/$defs/dog"}],"discriminator":{"propertyName":"kind"},"$defs":{
		"cat":{"type":"object","properties":{"kind":{"const":"cat","default":"cat"},"n":{"type":"integer"}}},
		"dog":{"type":"object","properties":{"kind":{"const":"dog"},"n":{"type":"string"}}}}}`,
		`{"n":1,"kind":"cat"} | {"kind":"dog","n":""}`, `{"n":1,"kind":"dog"} | {}`},
	// Zod's email and Pydantic's Decimal.
	{`{"format":"email","pattern":"^(?!\\.)(?!.*\\.\\.)([A-Za-z0-9_'+\\-\\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\\-]*\\.)+[A-Za-z]{2,}$"}`,
		`"a.b+c@example.org"`, `".a@example.org" | "a..b@example.org" | "a@b"`},
	{`{"pattern":"^(?!^[-+.]*$)[+-]?0*\\d*\\.?\\d*$"}`, `"-1.5" | ".5"`, `"" | "-." | "1x"`},
	{`{"pattern":"^(?=.*\\d)[\\u00e0-\\u00ff\\d\\s]+$","minLength":3}`, `"é 1"`, `"é1" | "é é"`},
	{`{"format":"uri"}`, `"https://u:p@example.org:8080/a/b%20c?q=1&r=/#top" | "mailto:a@example.org"`, `"example.org" | "http://a b"`},
	{`{"format":"date-time"}`, `"2000-02-29T23:59:59.123+05:30" | "0001-01-01T00:00:00Z"`, `"2001-04-31T00:00:00Z" | "2001-01-01T24:00:00Z"`},
	{`{"format":"uuid4"}`, `"123e4567-e89b-42d3-a456-426614174000"`, `"123e4567-e89b-12d3-a456-426614174000"`},
}

func checkTexts(t *testing.T, m *Machine, good, bad string) {
	t.Helper()
	for want, texts := range map[bool]string{true: good, false: bad} {
		for text := range strings.SplitSeq(texts, " | ") {
			if grammartest.Accepts(m.Start(), text) != want {
				t.Errorf("accepts %q: %t", text, !want)
			}
		}
	}
}

func TestDocuments(t *testing.T) {
	for _, c := range documents {
		t.Run(c.schema[:min(len(c.schema), 50)], func(t *testing.T) { checkTexts(t, mustCompile(t, c.schema), c.good, c.bad) })
	}
}

func TestStyles(t *testing.T) {
	const schema = `{"properties":{"s":{"type":"string"},"b":{"type":"boolean"},"x":{"type":["integer","string"]},
		"o":{"type":"object","additionalProperties":{"type":"array"}}},"required":["s"],"additionalProperties":false}`
	for name, c := range map[string]struct {
		style     Style
		good, bad string
	}{
		"json": {JSONArguments, `{"s":""}`, `5`},
		"python": {PythonArguments, `s='a"\'\x41\U0001F600', b=True | o={'k': [None, "x"]}, s = "a` + "\n" + `b" | s="""a"b"""`,
			`b=True | s='a', s='a' | s='\ud800' | s='\U00110000' | s="""a"""" | s="a",`},
		"gemma": {GemmaArguments(`<|"|>`), `{b:false,o:{k:[<|"|>\<|"|>]},s:<|"|>"a"` + "\n" + `<|"|>}`, `{s:"a"} | {s:<|"|>a<|"|>b<|"|>} | {"s":<|"|><|"|>}`},
		"tagged": {plainTags("\n</p>"), "<s> \"a\\\n\n</p><b>True\n</p><o>{\"k\": [true]}\n</p> | <x>1.5x\n</p><s>\n</p><b>false\n</p>",
			"<s>a</p>b\n</p> | <s>\xff\n</p> | <s>\n</p><b>yes\n</p> | <s>\n</p><x>1.5\n</p>"},
	} {
		t.Run(name, func(t *testing.T) {
			rule, err := NewCompiler().Compile([]byte(schema), Strict, c.style)
			if err != nil {
				t.Fatal(err)
			}
			checkTexts(t, NewMachine(rule, smallIndex, ""), c.good, c.bad)
		})
	}
}

// faults lists schemas that are errors up to some strictness.
var faults = []struct {
	schema, path, reason string
	upTo                 Strictness
}{
	{`{"properties":{"a/b":{"pattern":"(?!x)\\d"}}}`, "#/properties/a~1b/pattern", `"pattern" cannot be enforced`, Strict},
	{`{"pattern":"\\bx"}`, "#/pattern", "boundaries", Strict},
	{`{"pattern":"a[ab]{30}$"}`, "#/pattern", "too complex", Strict},
	{`{"items":{"uniqueItems":true}}`, "#/items/uniqueItems", "not supported", Strict},
	{`{"not":{"type":"null"}}`, "#/not", "not supported", Strict},
	{`{"format":"regex"}`, "#/format", "regex", Strict},
	{`{"type":"text"}`, "#/type", "malformed", Strict},
	{`{"minimum":1e999999999}`, "#/minimum", "malformed", Strict},
	{`{"oneOf":[{"type":"integer"},{"minimum":3}]}`, "#/oneOf", "both option 0 and option 1", Strict},
	{`{"$ref":"#/$defs/missing"}`, "#/$ref", `$ref "#/$defs/missing"`, Relaxed},
	{`{"$ref":"https://example.org/s.json"}`, "#/$ref", "no schema in this document", Relaxed},
	{`{"$ref":"#"}`, "#/$ref", `$ref "#" leads back`, Relaxed},
	{`{"items":{"$ref":"#/$defs/a"},"$defs":{"a":{"allOf":[{"$ref":"#/$defs/a"}]}}}`, "#/$defs/a/allOf/0/$ref", "leads back", Relaxed},
	{`[]`, "#", "an object or a boolean", Relaxed},
	{`{"type":`, "#", "not valid JSON", Lenient},
	{`false`, "#", "no value", Lenient},
	{`{"type":"object","required":["a"],"properties":{"a":{"type":"integer","minimum":1.2,"maximum":1.8}}}`, "#/properties/a", "no value", Lenient},
	{`{"type":"object","required":["a"],"properties":{"a":{"$ref":"#"}}}`, "#", "no value", Lenient},
	{`{"type":"string","pattern":"^(aa)*$","minLength":3,"maxLength":3}`, "#", "no value", Lenient},
	{`{"type":"object","propertyNames":{"enum":["a","b"]},"minProperties":3}`, "#", "no value", Lenient},
	{`{"allOf":[` + strings.Repeat(`{"anyOf":[{"minItems":1},{"minItems":2}]},`, 40) + `true]}`, "#", "too complex", Lenient},
	{`{"anyOf":[` + strings.Repeat(`{"minItems":1},`, maxReadings) + `true]}`, "#", "too complex", Lenient},
	{`{"pattern":"(?i)` + strings.Repeat(`[b-\\x{1e942}]`, 500) + `"}`, "#", "too complex", Lenient},
	{strings.Repeat(`{"items":`, 9000) + `{}` + strings.Repeat(`}`, 9000), "#", "too complex", Lenient},
}

func TestFaults(t *testing.T) {
	for _, c := range faults {
		if _, err := compile(c.schema, c.upTo+1); c.upTo < Lenient && err != nil {
			t.Errorf("%.80s is not relaxed: %v", c.schema, err)
		}
		_, err := compile(c.schema, c.upTo)
		if bad, ok := errors.AsType[*Error](err); !ok || bad.Path != c.path || !strings.Contains(bad.Reason, c.reason) {
			t.Errorf("%.80s: got %v, want %s: %s", c.schema, err, c.path, c.reason)
		}
	}
}

func TestKeywordIsRelaxedAlone(t *testing.T) {
	m, err := compile(`{"type":"array","uniqueItems":true,"items":{"type":"string","pattern":"(?<=a)b","maxLength":1}}`, Relaxed)
	if err != nil {
		t.Fatal(err)
	}
	checkTexts(t, m, `["x","x"]`, `["xx"] | [1]`)
}

func TestHugeEnum(t *testing.T) {
	values := make([]string, 20000)
	for i := range values {
		values[i] = fmt.Sprintf(`"%d is a value"`, i)
	}
	checkTexts(t, mustCompile(t, `{"enum":[`+strings.Join(values, ",")+`]}`), `"19999 is a value"`, `"20000 is a value"`)

	options := make([]string, 2*maxReadings)
	for i := range options {
		options[i] = fmt.Sprintf(`{"const":%s,"title":"t"}`, []string{values[i], fmt.Sprint(i)}[i%2])
	}
	checkTexts(t, mustCompile(t, `{"oneOf":[`+strings.Join(options, ",")+`]}`), `"1022 is a value" | 1023`, `"1023 is a value" | 1022`)
}

// FuzzCompile checks that no schema crashes the compiler or leads to a dead end, and that what a strict one
// lets through is valid.
func FuzzCompile(f *testing.F) {
	for i, c := range documents {
		f.Add(c.schema, uint64(i))
	}
	for i, c := range faults {
		if c.reason != "too complex" {
			f.Add(c.schema, uint64(i))
		}
	}
	for seed := range uint64(20) {
		f.Add(string(grammartest.Schema(rand.New(rand.NewPCG(seed, 4)))), seed)
	}
	f.Fuzz(func(t *testing.T, schema string, seed uint64) {
		for _, style := range []Style{PythonArguments, GemmaArguments(`<|"|>`), plainTags("</>")} {
			if rule, err := NewCompiler().Compile([]byte(schema), Lenient, style); err == nil {
				small.Offered(NewMachine(rule, smallIndex, "").Start())
			}
		}
		m, err := compile(schema, Strict)
		if err != nil {
			return
		}
		text, err := small.Walk(rand.New(rand.NewPCG(seed, 5)), m.Start())
		if errors.Is(err, grammartest.ErrEndless) {
			return
		}
		// The validator's patterns are Go's, in which \s is only ASCII.
		if validate, unread := grammartest.Validator([]byte(schema)); err == nil && unread == nil && !strings.Contains(schema, `\s`) {
			err = validate(text)
		}
		if err != nil {
			t.Fatalf("wrote %q: %v", text, err)
		}
	})
}

func plainTags(afterValue string) Style {
	all := Quoting{Types: slices.Collect(maps.Keys(typeNames)), AfterKey: Literal(">"), AfterValue: afterValue}
	return TaggedArguments(Tags{BeforeKey: Literal("<"), Separator: nothing, Quotings: []Quoting{all}})
}

func TestOlderDraftsAndOtherSchemes(t *testing.T) {
	const siblings = `"definitions":{"n":{"type":"integer"}},"items":{"$ref":"#/definitions/n","maximum":5},"type":"array"}`
	checkTexts(t, mustCompile(t, `{"$schema":"http://json-schema.org/draft-07/schema#",`+siblings), `[9]`, `["a"]`)
	checkTexts(t, mustCompile(t, `{`+siblings), `[5]`, `[9]`)
	checkTexts(t, mustCompile(t, `{"id":"urn:a","definitions":{"n":{"id":"#n","type":"integer"}},"type":"array","items":{"$ref":"#n"}}`), `[1]`, `["a"]`)
	checkTexts(t, mustCompile(t, `{"type":"string","format":"uri"}`), `"did:example:123#key" | "https://a.test/b"`, `"no scheme" | "/path"`)
}

func TestAThousandSmallSchemasFitOneBudget(t *testing.T) {
	compiler := NewCompiler()
	for i := range 1024 {
		schema := fmt.Sprintf(`{"properties":{"n":{"type":"integer","minimum":0,"maximum":%d},"x":{"type":"number"},"e":{"enum":["a","b"]}}}`, i)
		if _, err := compiler.Compile([]byte(schema), Strict, JSONArguments); err != nil {
			t.Fatalf("schema %d: %v", i, err)
		}
	}
}
