package grammar

import (
	"encoding/binary"
	"math"
	"slices"
	"sort"
	"unicode"
	"unicode/utf8"
)

const (
	unbounded = math.MaxInt32 / 2 // a length or count with no limit; two still add up
	maxStates = 20_000            // of the automaton for one keyword

	firstSurrogate, firstLowSurrogate, lastSurrogate = 0xD800, 0xDC00, 0xDFFF
)

// dfa is a set of strings, as an automaton over characters that starts in state 0. Every edge leads to a
// state from which a string can be completed.
type dfa struct {
	edges    [][]edge // by state, sorted
	shortest []int32  // by state, the characters still needed: 0 where a string may end, or unbounded
	list     []string // all the strings, if the set was made from a list
}

type span struct{ lo, hi rune }

type edge struct {
	span
	to int32
}

var (
	anyRune   = span{0, unicode.MaxRune}
	noString  = &dfa{edges: [][]edge{nil}, shortest: []int32{unbounded}}
	anyString = &dfa{
		edges:    [][]edge{{{span{0, firstSurrogate - 1}, 0}, {span{lastSurrogate + 1, unicode.MaxRune}, 0}}},
		shortest: []int32{0},
	}
)

// within returns the edges of a state that overlap s.
func (d *dfa) within(at int32, s span) []edge {
	edges := d.edges[at]
	edges = edges[sort.Search(len(edges), func(i int) bool { return edges[i].hi >= s.lo }):]
	return edges[:sort.Search(len(edges), func(i int) bool { return edges[i].lo > s.hi })]
}

// next returns the state after r, or -1, which it also accepts as at.
func (d *dfa) next(at int32, r rune) int32 {
	if at >= 0 {
		if edges := d.within(at, span{r, r}); len(edges) > 0 {
			return edges[0].to
		}
	}
	return -1
}

func (d *dfa) ends(at int32) bool { return at >= 0 && d.shortest[at] == 0 }

func (d *dfa) isEmpty() bool { return d.shortest[0] == unbounded }

// explore builds the automaton whose states are the keys reachable from start. Visit adds a key's edges in
// ascending order and reports whether a string may end there. The result is nil past limit states.
func explore[K comparable](b *budget, limit int, start K, visit func(key K, add func(span, K)) bool) *dfa {
	d := new(dfa)
	keys := []K{start}
	ids := map[K]int32{start: 0}
	var edges []edge
	add := func(s span, key K) {
		to, known := ids[key]
		if !known {
			to = int32(len(keys))
			ids[key] = to
			keys = append(keys, key)
		}
		for _, scalars := range anyString.within(0, s) {
			e := edge{span{max(s.lo, scalars.lo), min(s.hi, scalars.hi)}, to}
			if n := len(edges) - 1; n >= 0 && edges[n].to == to && edges[n].hi+1 == e.lo {
				edges[n].hi = e.hi
			} else {
				edges = append(edges, e)
			}
		}
		b.spend(1)
	}
	for i := 0; i < len(keys); i++ {
		if len(keys) > limit {
			return nil
		}
		b.spend(4)
		edges = edges[:0]
		needed := int32(unbounded)
		if visit(keys[i], add) {
			needed = 0
		}
		d.edges = append(d.edges, slices.Clone(edges))
		d.shortest = append(d.shortest, needed)
	}
	d.trim()
	return d
}

// trim works out shortest and removes the edges that lead nowhere.
func (d *dfa) trim() {
	sources := make([][]int32, len(d.edges))
	var queue []int32
	for from, edges := range d.edges {
		for _, e := range edges {
			sources[e.to] = append(sources[e.to], int32(from))
		}
		if d.shortest[from] == 0 {
			queue = append(queue, int32(from))
		}
	}
	for i := 0; i < len(queue); i++ {
		for _, from := range sources[queue[i]] {
			if d.shortest[from] == unbounded {
				d.shortest[from] = d.shortest[queue[i]] + 1
				queue = append(queue, from)
			}
		}
	}
	for from, edges := range d.edges {
		d.edges[from] = slices.DeleteFunc(edges, func(e edge) bool { return d.shortest[e.to] == unbounded })
	}
}

// minimize joins the states that no string tells apart, by refining classes of states until they are stable.
func minimize(b *budget, d *dfa) *dfa {
	classOf := make([]int32, len(d.edges)) // the first state of each state's class
	for classes := 0; ; {
		first := map[string]int32{}
		refined := make([]int32, len(classOf))
		for at, edges := range d.edges {
			b.spend(1 + len(edges)/4)
			key := binary.AppendVarint(nil, int64(d.shortest[at]))
			for _, e := range edges {
				for _, n := range []int32{e.lo, e.hi, classOf[e.to]} {
					key = binary.AppendVarint(key, int64(n))
				}
			}
			if _, known := first[string(key)]; !known {
				first[string(key)] = int32(at)
			}
			refined[at] = first[string(key)]
		}
		classOf = refined
		if len(first) == classes {
			break
		}
		classes = len(first)
	}
	return explore(b, unbounded, int32(0), func(at int32, add func(span, int32)) bool {
		for _, e := range d.edges[at] {
			add(e.span, classOf[e.to])
		}
		return d.ends(at)
	})
}

// intersect returns the strings in both sets, or nil if that takes too many states.
func intersect(b *budget, x, y *dfa) *dfa {
	switch {
	case x == anyString || x == y:
		return y
	case y == anyString:
		return x
	}
	if y.list != nil && (x.list == nil || len(y.list) < len(x.list)) {
		x, y = y, x
	}
	if x.list == nil {
		return filter(b, x, y, true)
	}
	var common []string
	for _, s := range x.list {
		b.spend(1 + len(s)/16)
		if (language{y, 0, unbounded}).has(s) {
			common = append(common, s)
		}
	}
	switch len(common) {
	case 0:
		return noString
	case len(x.list):
		return x
	}
	return oneOfStrings(b, common)
}

// filter returns the strings of x that are, or are not, in y. It is nil if that takes too many states.
func filter(b *budget, x, y *dfa, in bool) *dfa {
	type pair struct{ x, y int32 }
	return explore(b, maxStates+len(x.edges)+len(y.edges), pair{}, func(p pair, add func(span, pair)) bool {
		b.spend(len(x.edges[p.x]))
		for _, e := range x.edges[p.x] {
			var overlaps []edge
			if p.y >= 0 {
				overlaps = y.within(p.y, e.span)
			}
			for _, o := range overlaps {
				if !in && e.lo < o.lo {
					add(span{e.lo, o.lo - 1}, pair{e.to, -1})
				}
				add(span{max(e.lo, o.lo), min(e.hi, o.hi)}, pair{e.to, o.to})
				e.lo = o.hi + 1
			}
			if !in && e.lo <= e.hi {
				add(e.span, pair{e.to, -1})
			}
		}
		return x.ends(p.x) && y.ends(p.y) == in
	})
}

// longEnough returns the strings of d that have at least n characters, or nil if that takes too many states.
func longEnough(b *budget, d *dfa, n int32) *dfa {
	type position struct{ at, missing int32 }
	return explore(b, maxStates+len(d.edges), position{0, n}, func(p position, add func(span, position)) bool {
		for _, e := range d.edges[p.at] {
			next := position{e.to, p.missing - 1}
			if next.missing <= d.shortest[e.to] {
				next.missing = 0
			}
			add(e.span, next)
		}
		return d.ends(p.at) && p.missing == 0
	})
}

// oneOfStrings returns the set of the given strings, which it sorts.
func oneOfStrings(b *budget, list []string) *dfa {
	slices.Sort(list)
	list = slices.Compact(list)
	type prefix struct{ lo, hi, size int } // list[lo:hi] share size bytes
	d := explore(b, unbounded, prefix{0, len(list), 0}, func(p prefix, add func(span, prefix)) bool {
		b.spend((p.hi - p.lo) / 8)
		ends := p.lo < p.hi && len(list[p.lo]) == p.size
		if ends {
			p.lo++
		}
		for p.lo < p.hi {
			r, size := utf8.DecodeRuneInString(list[p.lo][p.size:])
			end := p.lo + 1
			for end < p.hi && runeAt(list[end], p.size) == r {
				end++
			}
			add(span{r, r}, prefix{p.lo, end, p.size + size})
			p.lo = end
		}
		return ends
	})
	d.list = list
	return d
}

func runeAt(s string, offset int) rune {
	r, _ := utf8.DecodeRuneInString(s[offset:])
	return r
}
