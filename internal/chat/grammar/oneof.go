package grammar

import (
	"fmt"
	"slices"
	"strings"
)

// oneOf is enforced as anyOf, which is the same only if no value fits two options. A strict schema must
// show that by its types, its ranges and enums, or a required property that tells the options apart.
type oneOf struct {
	path    string
	context *facts // of the schema that holds the keyword
	options []*schema
	nodes   []*node
}

// exclusionDepth is how many levels of properties are searched for a difference.
const exclusionDepth = 3

func (o *oneOf) makeNodes(d *document) {
	context := d.newSchema(o.path)
	context.own = o.context
	for _, option := range o.options {
		o.nodes = append(o.nodes, d.node(context, option))
	}
}

func (o *oneOf) check(d *document) {
	for i, a := range o.nodes {
		for j, b := range o.nodes[:i] {
			if d.mayOverlap(a, b, exclusionDepth) {
				d.unenforceable(o.path, fmt.Sprintf("a value may fit both option %d and option %d; use anyOf", j, i))
			}
		}
	}
}

// mayOverlap is false only if no value fits both nodes.
func (d *document) mayOverlap(a, b *node, depth int) bool {
	if !a.possible || !b.possible {
		return false
	}
	for _, x := range a.shapes {
		for _, y := range b.shapes {
			d.budget.spend(1)
			if depth == 0 || d.shapesMayOverlap(x, y, depth) {
				return true
			}
		}
	}
	return false
}

func (d *document) shapesMayOverlap(x, y *shape, depth int) bool {
	both := x.types & y.types
	return both&(nullType|trueType|falseType) != 0 ||
		both&stringType != 0 && d.setsMayOverlap(x.strings, y.strings) ||
		both&integerType != 0 && d.setsMayOverlap(x.numbers, y.numbers) ||
		both&arrayType != 0 && d.arraysMayOverlap(x, y, depth) ||
		both&objectType != 0 && !d.demandsOther(x, y, depth) && !d.demandsOther(y, x, depth)
}

func (d *document) setsMayOverlap(x, y language) bool {
	both := intersect(&d.budget, x.dfa, y.dfa)
	return both == nil || !language{both, max(x.min, y.min), min(x.max, y.max)}.isEmpty()
}

func (d *document) arraysMayOverlap(x, y *shape, depth int) bool {
	least := max(x.itemCount.min, y.itemCount.min)
	return least <= min(x.mostItems(), y.mostItems()) && (least == 0 || d.mayOverlap(x.items[0], y.items[0], depth-1))
}

// demandsOther reports whether x requires a property with a value that y does not allow.
func (d *document) demandsOther(x, y *shape, depth int) bool {
	return slices.ContainsFunc(x.members, func(p property) bool {
		d.budget.spend(1)
		if !p.required {
			return false
		}
		other := y.extra
		if i, found := slices.BinarySearchFunc(y.members, p.name, func(q property, name string) int {
			return strings.Compare(q.name, name)
		}); found {
			other = y.members[i].value
		}
		return !d.mayOverlap(p.value, other, depth-1)
	})
}
