package grammar

import (
	"fmt"
	"maps"
	"math/big"
	"reflect"
	"slices"
)

// keyword is one keyword of a schema object that is being parsed.
type keyword struct {
	*document
	schema     *schema
	facts      *facts
	siblings   map[string]any
	name, path string
	value      any
}

func (d *document) parseKeywords(s *schema, object map[string]any) {
	blank := facts{id: s.id, path: s.path, types: allTypes}
	own := blank
	if ref := object["$ref"]; ref != nil && d.isDraft("04", "06", "07") { // which ignore its siblings
		object = map[string]any{"$ref": ref}
	}
	for _, name := range slices.Sorted(maps.Keys(object)) {
		d.budget.spend(1 + len(s.path)/16)
		k := keyword{d, s, &own, object, name, childPath(s.path, name), object[name]}
		// Clients that serialize a whole struct write null for the keywords they did not set.
		if k.value == nil && name != "const" {
			continue
		}
		if wellFormed := k.parseKeyword(); !wellFormed {
			k.refuse("its value is malformed")
		}
	}
	if !reflect.DeepEqual(own, blank) {
		s.own = &own
	}
}

// refuse returns true, so that the keyword is not also reported as malformed.
func (k keyword) refuse(why string) bool {
	k.unenforceable(k.path, why)
	return true
}

// parseKeyword returns false for a malformed value. A keyword that it does not know is an annotation.
func (k keyword) parseKeyword() bool {
	switch k.name {
	case "$ref":
		k.parseRef(k.schema, k.value)
	case "type":
		return k.parseType()
	case "const":
		k.schema.all = append(k.schema.all, k.enum([]any{k.value}, k.path))
	case "enum":
		values, ok := k.value.([]any)
		if ok {
			k.schema.all = append(k.schema.all, k.enum(values, k.path))
		}
		return ok
	case "allOf", "anyOf", "oneOf":
		return k.parseCombination()
	case "not":
		return k.parseNot()
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
		return k.parseBound()
	case "multipleOf":
		return k.parseMultipleOf()
	case "minLength", "maxLength":
		return k.parseLimit(&k.facts.length)
	case "minItems", "maxItems":
		return k.parseLimit(&k.facts.itemCount)
	case "minProperties", "maxProperties":
		return k.parseLimit(&k.facts.memberCount)
	case "pattern":
		return k.parsePattern()
	case "format":
		return k.parseFormat()
	case "items", "prefixItems", "additionalItems":
		return k.parseItems()
	case "properties":
		return k.parseProperties()
	case "required":
		return k.parseRequired()
	case "additionalProperties":
		if patterns, _ := k.siblings["patternProperties"].(map[string]any); len(patterns) == 0 {
			k.facts.extra = k.parse(k.value, k.path)
		}
	case "patternProperties":
		return k.parsePatternProperties()
	case "propertyNames":
		k.addNames(k.parse(k.value, k.path))
	case "uniqueItems":
		if most := parseNumber(k.siblings["maxItems"]); k.value != false && (most == nil || most.Cmp(big.NewRat(1, 1)) > 0) {
			k.refuse("it is not supported")
		}
	case "if", "contains", "dependencies", "dependentRequired", "dependentSchemas", "unevaluatedItems",
		"unevaluatedProperties", "$dynamicRef", "$recursiveRef":
		k.refuse("it is not supported")
	}
	return true
}

func (k keyword) parseType() bool {
	names, ok := k.value.([]any)
	if !ok {
		names = []any{k.value}
	}
	var allowed types
	for _, name := range names {
		name, _ := name.(string)
		if typeNames[name] == 0 {
			return false
		}
		allowed |= typeNames[name]
	}
	k.facts.types &= allowed
	return true
}

func (k keyword) parseCombination() bool {
	parts, ok := k.parseList(k.value, k.path)
	switch {
	case !ok || len(parts) == 0:
		return false
	case k.name == "allOf":
		k.schema.all = append(k.schema.all, parts...)
		return true
	}
	k.schema.choices = append(k.schema.choices, parts)
	// OpenAPI's discriminator must be present, even where the options give it a default.
	if name, ok := member(k.siblings["discriminator"], "propertyName").(string); ok {
		k.facts.required = append(k.facts.required, name)
	}
	if k.name == "oneOf" && k.strictness == Strict {
		k.oneOfs = append(k.oneOfs, oneOf{path: k.path, context: k.facts, options: parts})
	}
	return true
}

// parseNot knows the two schemas that allow everything and nothing.
func (k keyword) parseNot() bool {
	object, isObject := k.value.(map[string]any)
	switch {
	case isObject && len(object) == 0 || k.value == true:
		k.facts.types = 0
	case k.value != false:
		k.refuse("it is not supported")
	}
	return true
}

func (k keyword) parseBound() bool {
	side, flag := 1, "exclusiveMinimum"
	if k.name == "maximum" || k.name == "exclusiveMaximum" {
		side, flag = -1, "exclusiveMaximum"
	}
	if _, isFlag := k.value.(bool); isFlag { // draft 4 modifies minimum and maximum
		return k.name == flag
	}
	limit := parseNumber(k.value)
	if limit == nil {
		return false
	}
	exclusive := k.name == flag || k.siblings[flag] == true
	set := k.remember(fmt.Sprint("bound ", side, exclusive, k.value), func() *dfa { return bounded(&k.budget, limit, side, exclusive) })
	k.facts.numbers = append(k.facts.numbers, keywordSet{set, k.path})
	return true
}

func (k keyword) parseMultipleOf() bool {
	step := parseNumber(k.value)
	if step == nil || step.Sign() <= 0 {
		return false
	}
	set := k.remember(fmt.Sprint("multipleOf ", k.value), func() *dfa { return multiples(&k.budget, step) })
	if set == nil {
		return k.refuse("it has too many digits")
	}
	k.facts.numbers = append(k.facts.numbers, keywordSet{set, k.path})
	return true
}

func (k keyword) parseLimit(l *limits) bool {
	number := parseNumber(k.value)
	if number == nil || !number.IsInt() || number.Sign() < 0 {
		return false
	}
	n := int32(unbounded)
	if number.Cmp(big.NewRat(unbounded, 1)) < 0 {
		n = int32(number.Num().Int64())
	}
	switch {
	case k.name[:3] == "max":
		l.narrow(atMost(n))
	case n >= unbounded/2 || k.name == "minProperties" && n > maxExtraKeys:
		k.refuse("it is too large")
	default:
		l.narrow(limits{min: n})
	}
	return true
}

// matching returns the strings that match a pattern, or nil if it cannot be enforced.
func (k keyword) matching(pattern string) *dfa {
	return k.remember("pattern "+pattern, func() *dfa {
		set, err := compilePattern(&k.budget, pattern)
		if err != nil {
			k.refuse(err.Error())
		}
		return set
	})
}

func (k keyword) parsePattern() bool {
	pattern, ok := k.value.(string)
	if !ok {
		return false
	}
	if set := k.matching(pattern); set != nil {
		k.facts.strings = append(k.facts.strings, keywordSet{set, k.path})
	}
	return true
}

func (k keyword) parseFormat() bool {
	name, ok := k.value.(string)
	switch format, known := formats[name]; {
	case !known:
	case format.strings == nil:
		k.refuse(fmt.Sprintf("the format %q is not supported", name))
	default:
		k.facts.strings = append(k.facts.strings, keywordSet{format.strings(), k.path})
		k.facts.length.narrow(atMost(format.maxLength))
	}
	return ok
}

// parseItems also reads draft 7's tuples, where items is the prefix and additionalItems the rest.
func (k keyword) parseItems() (ok bool) {
	_, tuple := k.siblings["items"].([]any)
	switch {
	case k.name == "prefixItems" || k.name == "items" && tuple:
		k.facts.prefix, ok = k.parseList(k.value, k.path)
		return ok
	case k.name == "items" || tuple:
		k.facts.items = k.parse(k.value, k.path)
	}
	return true
}

func (k keyword) parseProperties() bool {
	properties, ok := k.value.(map[string]any)
	k.facts.properties = map[string]*schema{}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		k.facts.properties[name] = k.parse(properties[name], childPath(k.path, name))
	}
	return ok
}

func (k keyword) parseRequired() bool {
	names, ok := k.value.([]any)
	for _, name := range names {
		if name, isText := name.(string); isText {
			k.facts.required = append(k.facts.required, name)
		} else {
			ok = false
		}
	}
	return ok
}

// parsePatternProperties knows the form that describes a map: one pattern, which it demands of every key.
func (k keyword) parsePatternProperties() bool {
	patterns, ok := k.value.(map[string]any)
	if len(patterns) > 1 || len(patterns) == 1 && k.siblings["properties"] != nil {
		return k.refuse("it is supported only with one pattern and no properties")
	}
	for pattern, value := range patterns {
		if set := k.matching(pattern); set != nil {
			k.addNames(k.leaf(&facts{path: k.path, types: stringType, strings: []keywordSet{{set, k.path}}}))
			k.facts.extra = k.parse(value, childPath(k.path, pattern))
		}
	}
	return ok
}

func (k keyword) addNames(names *schema) {
	if k.facts.names != nil {
		both := k.newSchema(k.path)
		both.all = []*schema{k.facts.names, names}
		names = both
	}
	k.facts.names = names
}
