package grammar

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
)

// node is the values that fit several schemas at once, as alternatives without any combinator.
type node struct {
	schemas  []*schema
	shapes   []*shape
	possible bool // some value fits
}

// shape is several facts merged.
type shape struct {
	path    string
	types   types // the scalars are exact; see hasArrays and hasObjects
	strings language
	numbers language

	itemCount limits
	items     []*node // by position, the last for all further ones

	memberCount limits
	members     []property // sorted
	extra       *node
	names       *node
	namesPath   string
	extraKeys   language
	unlisted    bool // it lists properties, and says nothing of others
}

type property struct {
	name     string
	value    *node
	required bool
	misnamed bool // propertyNames rules it out
}

func (p property) isPossible() bool { return p.value.possible && !p.misnamed }

// idKey sorts items, removes repeats, and returns a key for the set.
func idKey[T comparable](items []T, id func(T) int) ([]T, string) {
	slices.SortFunc(items, func(a, b T) int { return cmp.Compare(id(a), id(b)) })
	items = slices.Compact(items)
	var key []byte
	for _, item := range items {
		key = binary.AppendUvarint(key, uint64(id(item)))
	}
	return items, string(key)
}

func factsID(f *facts) int { return f.id }

// node returns the node for all of schemas. Solve fills it in later, which is what lets schemas recur.
func (d *document) node(schemas ...*schema) *node {
	d.budget.spend(2 + len(schemas))
	schemas = slices.DeleteFunc(schemas, func(s *schema) bool { return s == nil })
	schemas, key := idKey(schemas, func(s *schema) int { return s.id })
	n := d.nodes[key]
	if n == nil {
		n = &node{schemas: schemas}
		d.nodes[key] = n
		d.allNodes = append(d.allNodes, n)
	}
	return n
}

// expand returns a schema as alternatives, each a list of facts that must all hold.
func (d *document) expand(s *schema, via *schema) [][]*facts {
	anything := [][]*facts{nil}
	if s.expanding {
		d.brokenReference(via.path, via.ref, "leads back to itself without describing a value")
		return anything
	}
	if s.terms != nil {
		return s.terms
	}
	if s.ref != "" || via == nil {
		via = s
	}
	s.expanding = true
	terms := anything
	if s.own != nil {
		terms = [][]*facts{{s.own}}
	}
	for _, part := range s.all {
		terms = d.cross(terms, d.expand(part, via))
	}
	for _, options := range s.choices {
		var either [][]*facts
		for _, option := range options {
			either = append(either, d.expand(option, via)...)
			d.budget.spend(len(option.terms))
		}
		terms = d.cross(terms, either)
	}
	s.terms, s.expanding = terms, false
	return terms
}

// cross returns each combination of an alternative of a and one of b, once. It is never nil.
func (d *document) cross(a, b [][]*facts) [][]*facts {
	terms := [][]*facts{}
	known := map[string]bool{}
	for _, x := range a {
		for _, y := range b {
			d.budget.spend(4 + len(x) + len(y))
			if term, key := idKey(slices.Concat(x, y), factsID); !known[key] {
				known[key] = true
				terms = append(terms, term)
			}
		}
	}
	return terms
}

// solve fills in every node and works out which are possible.
func (d *document) solve() {
	for i := range d.oneOfs {
		d.oneOfs[i].makeNodes(d)
	}
	for i := 0; i < len(d.allNodes); i++ { // the list grows
		n := d.allNodes[i]
		terms := [][]*facts{nil}
		for _, s := range n.schemas {
			terms = d.cross(terms, d.expand(s, nil))
		}
		for _, term := range terms {
			n.shapes = append(n.shapes, d.shape(term))
		}
		n.shapes = d.joinConstants(n.shapes)
		if len(n.shapes) > maxReadings {
			fail(n.schemas[0].path, fmt.Sprintf("more than %d alternatives are too complex to enforce", maxReadings))
		}
	}
	for _, s := range d.allShapes {
		d.applyNames(s)
	}
	for changed := true; changed; {
		changed = false
		for _, n := range slices.Backward(d.allNodes) {
			d.budget.spend(1)
			if !n.possible && slices.ContainsFunc(n.shapes, d.isPossible) {
				n.possible, changed = true, true
			}
		}
	}
	for _, o := range d.oneOfs {
		o.check(d)
	}
}

func (d *document) shape(term []*facts) *shape {
	term, key := idKey(term, factsID)
	if s := d.shapes[key]; s != nil {
		return s
	}
	d.budget.spend(12)
	s := &shape{path: "#", types: allTypes}
	d.shapes[key] = s
	d.allShapes = append(d.allShapes, s)
	for _, f := range term {
		s.path = cmp.Or(f.path, s.path)
		s.types &= f.types
	}
	if s.types&stringType != 0 {
		d.mergeStrings(s, term)
	}
	if s.types&integerType != 0 {
		d.mergeNumbers(s, term)
	}
	if s.types&arrayType != 0 {
		d.mergeArrays(s, term)
	}
	if s.types&objectType != 0 {
		d.mergeObjects(s, term)
	}
	return s
}

// joinConstants makes one shape of all that only list strings and numbers, as an enum with a description
// for each value does.
func (d *document) joinConstants(shapes []*shape) []*shape {
	const numberTypes = integerType | fractionType
	var others []*shape
	var texts, numerals []string
	joined := &shape{}
	for _, s := range shapes {
		switch {
		case s.types == stringType && s.strings.list != nil && s.strings.max == unbounded:
			texts = append(texts, s.strings.list...)
		case s.types != 0 && s.types&^numberTypes == 0 && s.numbers.list != nil:
			numerals = append(numerals, s.numbers.list...)
		default:
			others = append(others, s)
			continue
		}
		d.budget.spend(1 + (len(texts)+len(numerals))/1024)
		joined.path = s.path
		joined.types |= s.types
	}
	if len(shapes)-len(others) < 2 {
		return shapes
	}
	joined.strings = language{oneOfStrings(&d.budget, texts), 0, unbounded}
	joined.numbers = language{oneOfStrings(&d.budget, numerals), 0, unbounded}
	return append(others, joined)
}

func (d *document) narrow(set *dfa, by []keywordSet) *dfa {
	d.budget.spend(len(by))
	for _, keyword := range by {
		if both := d.intersect(set, keyword.dfa); both != nil {
			set = both
		} else {
			d.unenforceable(keyword.path, "it is too complex together with the other keywords")
		}
	}
	return set
}

func (d *document) mergeStrings(s *shape, term []*facts) {
	set := anyString
	length := limits{}
	path := s.path
	for _, f := range term {
		if f.length.min > length.min {
			path = f.path
		}
		set = d.narrow(set, f.strings)
		length.narrow(f.length)
	}
	var whole bool
	s.strings, whole = newLanguage(&d.budget, set, length.min, length.max())
	if !whole {
		d.unenforceable(path+"/minLength", "it is too large together with a pattern or format")
	}
	if s.strings.isEmpty() {
		s.types &^= stringType
	}
}

func (d *document) mergeNumbers(s *shape, term []*facts) {
	set := anyNumber()
	if s.types&fractionType == 0 {
		set = anyInteger()
	}
	for _, f := range term {
		set = d.narrow(set, f.numbers)
	}
	s.numbers = (language{set, 0, max(maxNumberLength, set.shortest[0])})
	if set.isEmpty() {
		s.types &^= integerType | fractionType
	}
}

func (d *document) mergeArrays(s *shape, term []*facts) {
	longest := 0
	for _, f := range term {
		s.itemCount.narrow(f.itemCount)
		longest = max(longest, len(f.prefix))
	}
	for i := range longest + 1 {
		schemas := make([]*schema, len(term))
		for j, f := range term {
			schemas[j] = f.items
			if i < len(f.prefix) {
				schemas[j] = f.prefix[i]
			}
		}
		s.items = append(s.items, d.node(schemas...))
	}
}

func (d *document) mergeObjects(s *shape, term []*facts) {
	declared := map[string]bool{}
	required := map[string]bool{}
	var extras, names []*schema
	for _, f := range term {
		d.budget.spend(len(f.properties) + len(f.required))
		s.memberCount.narrow(f.memberCount)
		for name := range f.properties {
			declared[name] = true
		}
		for _, name := range f.required {
			declared[name], required[name] = true, true
		}
		if f.names != nil {
			s.namesPath = f.names.path
		}
		extras = append(extras, f.extra)
		names = append(names, f.names)
		s.unlisted = s.unlisted || f.properties != nil
	}
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		d.budget.spend(len(name) / 16)
		schemas := make([]*schema, len(term))
		for i, f := range term {
			schemas[i] = cmp.Or(f.properties[name], f.extra)
		}
		s.members = append(s.members, property{name: name, value: d.node(schemas...), required: required[name]})
	}
	s.extra = d.node(extras...)
	s.names = d.node(names...)
	s.unlisted = s.unlisted && len(s.extra.schemas) == 0 && int(s.memberCount.min) <= len(required)
}

// applyNames settles which keys an object may have.
func (d *document) applyNames(s *shape) {
	if s.types&objectType == 0 {
		return
	}
	var options []language
	for _, name := range s.names.shapes {
		if name.types&stringType != 0 {
			options = append(options, name.strings)
		}
	}
	switch len(options) {
	case 0:
		s.extraKeys = language{anyString, 1, 0}
	case 1:
		s.extraKeys = options[0]
	default:
		d.unenforceable(s.namesPath, "it is supported only without alternatives")
		s.extraKeys = anyText
	}
	for i, p := range s.members {
		s.members[i].misnamed = !s.extraKeys.has(p.name)
	}
	if keys := &s.extraKeys; !keys.isEmpty() {
		keys.max = min(keys.max, max(maxKeyLength, keys.min, keys.shortest[0]))
	}
}

func (d *document) isPossible(s *shape) bool {
	d.budget.spend(1 + (len(s.members)+len(s.items)+int(s.memberCount.min))/4)
	return s.types&^(arrayType|objectType) != 0 || s.hasArrays() || s.hasObjects()
}

// mostItems is the length of the longest array that fits.
func (s *shape) mostItems() int32 {
	if i := slices.IndexFunc(s.items, func(item *node) bool { return !item.possible }); i >= 0 {
		return min(int32(i), s.itemCount.max())
	}
	return s.itemCount.max()
}

func (s *shape) hasArrays() bool { return s.types&arrayType != 0 && s.itemCount.min <= s.mostItems() }

func (s *shape) hasExtras() bool { return s.extra.possible && !s.extraKeys.isEmpty() }

func (s *shape) hasObjects() bool {
	if s.types&objectType == 0 {
		return false
	}
	var required, possible, reserved int
	for _, p := range s.members {
		if p.required {
			required++
			if !p.isPossible() {
				return false
			}
		}
		if p.isPossible() {
			possible++
		}
		if s.memberCount.min > 0 && s.extraKeys.has(p.name) {
			reserved++
		}
	}
	least := int(s.memberCount.min)
	if possible < least && s.hasExtras() {
		possible += s.extraKeys.count(0, 0, least+reserved) - reserved
	}
	return possible >= least && max(required, least) <= int(s.memberCount.max())
}

// blame returns the path of the innermost schema that makes n impossible.
func (d *document) blame(n *node) string {
	path := "#"
	for seen := map[*node]bool{}; n != nil && !seen[n] && len(n.shapes) > 0; {
		seen[n] = true
		s := n.shapes[len(n.shapes)-1]
		path, n = s.path, nil
		for _, p := range s.members {
			if p.required && !p.value.possible {
				n = p.value
			}
		}
	}
	return path
}
