package grammar

import (
	"cmp"
	"strings"
)

// scientific returns the numerals such as 5e-05, with one digit before the point, that have the bound's own
// sign and lie on its side. The bound is not zero. Like exploreNumerals, it lets malformed ones pass.
func (l bound) scientific(b *budget) *dfa {
	all := l.whole + l.fraction
	own := strings.TrimLeft(all, "0")
	ownExponent := len(l.whole) - 1 - (len(all) - len(own))
	own = strings.TrimRight(own, "0")

	type position struct {
		signed, inExponent, shrinks bool
		digits, order, exponent     int // order is that of the magnitudes so far
	}
	orderAtEnd := func(p position) int {
		if p.shrinks {
			p.exponent = -p.exponent
		}
		return cmp.Or(cmp.Compare(p.exponent, ownExponent), p.order)
	}
	next := func(p position, r rune) (position, bool) {
		switch {
		case !p.signed:
			return position{signed: true}, r == '-'
		case r == 'e' || r == 'E':
			return position{signed: true, inExponent: true, order: cmp.Or(p.order, min(0, cmp.Compare(p.digits, len(own))))}, p.digits > 0 && !p.inExponent
		case r == '+' || r == '-':
			p.shrinks = r == '-'
			return p, p.inExponent && p.digits == 0
		case p.inExponent:
			p.digits++
			p.exponent = p.exponent*10 + int(r-'0')
			if p.digits == 2 {
				return position{signed: true, inExponent: true, digits: 2, order: orderAtEnd(p), exponent: ownExponent}, r != '.'
			}
			return p, r != '.' && p.digits == 1
		case r == '.':
			return p, true
		}
		digit := '0'
		if p.digits < len(own) {
			digit = rune(own[p.digits])
		}
		p.order = cmp.Or(p.order, cmp.Compare(r, digit))
		p.digits = min(p.digits+1, len(own))
		if p.order != 0 {
			p.digits = len(own) // decided
		}
		return p, true
	}
	ends := func(p position) bool {
		order := orderAtEnd(p) * l.sign
		return p.inExponent && (order == l.side || order == 0 && !l.exclusive)
	}
	return intersect(b, exploreNumerals(b, position{signed: l.sign > 0}, next, ends), anyScientific())
}

var anyScientific = builtin(`-?[1-9](?:\.\d+)?[eE][+-]?\d\d?`)

// eitherNumeral returns the numerals that are in one of two sets.
func eitherNumeral(b *budget, x, y *dfa) *dfa {
	type pair struct{ x, y int32 }
	next := func(p pair, r rune) (pair, bool) {
		p = pair{x.next(p.x, r), y.next(p.y, r)}
		return p, p.x >= 0 || p.y >= 0
	}
	return exploreNumerals(b, pair{}, next, func(p pair) bool { return x.ends(p.x) || y.ends(p.y) })
}
