package grammar

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// types is a set of kinds of value.
type types uint8

const (
	nullType types = 1 << iota
	trueType
	falseType
	integerType
	fractionType // never without integerType
	stringType
	arrayType
	objectType

	allTypes = ^types(0)
)

var typeNames = map[string]types{
	"null": nullType, "boolean": trueType | falseType, "integer": integerType, "number": integerType | fractionType,
	"string": stringType, "array": arrayType, "object": objectType,
}

// schema is a parsed schema: a value must fit own, all of all, and one option of each of choices.
type schema struct {
	id      int
	path    string
	own     *facts
	all     []*schema
	choices [][]*schema
	ref     string // as written

	terms     [][]*facts // see expand
	expanding bool
}

// limits is an inclusive range of lengths or counts, whose zero value allows any.
type limits struct{ min, belowUnbounded int32 }

func (l limits) max() int32 { return unbounded - l.belowUnbounded }

func atMost(n int32) limits { return limits{0, unbounded - n} }

func (l *limits) narrow(other limits) {
	l.min = max(l.min, other.min)
	l.belowUnbounded = max(l.belowUnbounded, other.belowUnbounded)
}

// keywordSet is a set of strings or numerals, with the path of the keyword that demands it.
type keywordSet struct {
	*dfa
	path string
}

// facts is what one schema object says by itself. A nil schema allows anything.
type facts struct {
	id               int
	path             string
	types            types
	strings, numbers []keywordSet

	length, itemCount, memberCount limits

	prefix []*schema
	items  *schema

	properties   map[string]*schema
	required     []string
	extra, names *schema
}

// document compiles one JSON document.
type document struct {
	*Compiler
	root       any
	strictness Strictness
	ids        int
	parsed     map[string]*schema // by path
	anchors    map[string]string  // paths, by $id or #anchor

	nodes     map[string]*node
	shapes    map[string]*shape
	allNodes  []*node
	allShapes []*shape
	oneOfs    []oneOf
}

func newDocument(c *Compiler, root any, strictness Strictness) *document {
	return &document{
		Compiler: c, root: root, strictness: strictness,
		parsed: map[string]*schema{}, nodes: map[string]*node{}, shapes: map[string]*shape{},
	}
}

// isDraft tells whether the document names one of the drafts as its own.
func (d *document) isDraft(numbers ...string) bool {
	named, _ := member(d.root, "$schema").(string)
	return slices.ContainsFunc(numbers, func(number string) bool { return strings.Contains(named, "draft-"+number) })
}

// unenforceable fails if the schema is strict. Otherwise the caller goes on without the keyword.
func (d *document) unenforceable(path, why string) {
	if d.strictness == Strict {
		keyword := path[strings.LastIndexByte(path, '/')+1:]
		fail(path, fmt.Sprintf("%q cannot be enforced: %s", unescapePointer.Replace(keyword), why))
	}
}

func (d *document) brokenReference(path, ref, why string) {
	if d.strictness != Lenient {
		fail(path+"/$ref", fmt.Sprintf("$ref %.200q %s", ref, why))
	}
}

func (d *document) newSchema(path string) *schema {
	d.budget.spend(8 + len(path)/16)
	d.ids++
	return &schema{id: d.ids, path: path}
}

// leaf returns a schema that has only facts.
func (d *document) leaf(f *facts) *schema {
	s := d.newSchema(f.path)
	s.own, f.id = f, s.id
	return s
}

func (d *document) parse(value any, path string) *schema {
	if s := d.parsed[path]; s != nil {
		return s
	}
	s := d.newSchema(path)
	d.parsed[path] = s
	switch value := value.(type) {
	case bool:
		if !value {
			s.own = &facts{id: s.id, path: path}
		}
	case map[string]any:
		d.parseKeywords(s, value)
	default:
		if path == "#" && d.strictness != Lenient {
			fail(path, "a schema is an object or a boolean")
		}
		d.unenforceable(path, "a schema is an object or a boolean")
	}
	return s
}

func (d *document) parseList(value any, path string) ([]*schema, bool) {
	list, ok := value.([]any)
	schemas := make([]*schema, len(list))
	for i, item := range list {
		schemas[i] = d.parse(item, path+"/"+strconv.Itoa(i))
	}
	return schemas, ok
}

// parseRef adds what a $ref points at. Only the document itself is searched; nothing is fetched.
func (d *document) parseRef(s *schema, value any) {
	ref, isText := value.(string)
	target, path, found := d.resolve(ref)
	if !isText || !found {
		d.brokenReference(s.path, fmt.Sprint(value), "points at no schema in this document")
		return
	}
	s.ref = ref
	s.all = append(s.all, d.parse(target, path))
}

func (d *document) resolve(ref string) (target any, path string, found bool) {
	base, pointer, _ := strings.Cut(ref, "#")
	if decoded, err := url.PathUnescape(pointer); err == nil {
		pointer = decoded
	}
	if pointer != "" && pointer[0] != '/' {
		base = "#" + pointer
		pointer = ""
	}
	path = "#"
	if base != "" {
		if d.anchors == nil {
			d.anchors = map[string]string{}
			d.findAnchors(d.root, "#")
		}
		path, found = d.anchors[base]
		if !found {
			return nil, "", false
		}
	}
	path += pointer
	target = d.root
	for _, key := range strings.Split(path, "/")[1:] {
		target = member(target, unescapePointer.Replace(key))
	}
	switch target.(type) {
	case bool, map[string]any:
		return target, path, true
	}
	return nil, "", false
}

func member(value any, key string) any {
	if list, ok := value.([]any); ok {
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(list) {
			return list[i]
		}
	}
	object, _ := value.(map[string]any)
	return object[key]
}

func (d *document) findAnchors(value any, path string) {
	d.budget.spend(1 + len(path)/16)
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			d.findAnchors(item, path+"/"+strconv.Itoa(i))
		}
	case map[string]any:
		for _, keyword := range []string{"id", "$id"} { // the first is draft 4's
			if id, ok := value[keyword].(string); ok {
				d.anchors[strings.TrimSuffix(id, "#")] = path
			}
		}
		if anchor, ok := value["$anchor"].(string); ok {
			d.anchors["#"+anchor] = path
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			d.findAnchors(value[key], childPath(path, key))
		}
	}
}

// enum returns the schema for a list of values. All scalars share one option, however many they are.
func (d *document) enum(values []any, path string) *schema {
	scalars := &facts{path: path}
	options := []*schema{d.leaf(scalars)}
	var texts, numerals []string
	for _, value := range values {
		switch value := value.(type) {
		case nil:
			scalars.types |= nullType
		case bool:
			scalars.types |= map[bool]types{true: trueType, false: falseType}[value]
		case string:
			texts = append(texts, value)
		case json.Number:
			numerals = append(numerals, d.numerals(value, path)...)
		default:
			options = append(options, d.leaf(d.constant(value, path)))
		}
	}
	if texts != nil {
		scalars.types |= stringType
		scalars.strings = []keywordSet{{oneOfStrings(&d.budget, texts), path}}
	}
	if numerals != nil {
		scalars.types |= integerType | fractionType
		scalars.numbers = []keywordSet{{oneOfStrings(&d.budget, numerals), path}}
	}
	s := d.newSchema(path)
	s.choices = [][]*schema{options}
	return s
}

// numerals returns the usual ways to write a number.
func (d *document) numerals(value json.Number, path string) []string {
	number := parseNumber(value)
	if number == nil {
		d.unenforceable(path, "a number is too long")
		return nil
	}
	plain := decimal(number)
	d.budget.spend(8 + len(plain)/8)
	ways := []string{plain, string(value)}
	if number.IsInt() {
		ways = append(ways, plain+".0")
	}
	return ways
}

// constant returns the facts that only one array or object fits.
func (d *document) constant(value any, path string) *facts {
	f := &facts{path: path}
	switch value := value.(type) {
	case []any:
		f.types = arrayType
		f.itemCount = atMost(int32(len(value)))
		f.itemCount.min = f.itemCount.max()
		for _, item := range value {
			f.prefix = append(f.prefix, d.enum([]any{item}, path))
		}
	case map[string]any:
		f.types = objectType
		f.extra = d.leaf(&facts{path: path})
		f.properties = map[string]*schema{}
		f.required = slices.Sorted(maps.Keys(value))
		for _, key := range f.required {
			f.properties[key] = d.enum([]any{value[key]}, path)
		}
	}
	return f
}
