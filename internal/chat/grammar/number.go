package grammar

import (
	"cmp"
	"encoding/json"
	"math/big"
	"strconv"
	"strings"
)

const (
	maxNumberLength = 64  // characters
	maxExponent     = 400 // of a number in a schema
	maxModulus      = 10_000
)

var (
	anyNumber  = builtin(`-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d\d?)?`)
	anyInteger = builtin(`0|-?[1-9]\d*`)
)

// parseNumber returns a JSON number's exact value, or nil for anything else or one that is absurdly long.
func parseNumber(value any) *big.Rat {
	number, ok := value.(json.Number)
	if !ok || len(number) > maxExponent {
		return nil
	}
	if _, exponent, found := strings.Cut(strings.ToLower(string(number)), "e"); found {
		if n, err := strconv.Atoi(exponent); err != nil || n > maxExponent || n < -maxExponent {
			return nil
		}
	}
	r, _ := new(big.Rat).SetString(string(number))
	return r
}

// decimal writes a number that came from decimal text in full, without an exponent.
func decimal(r *big.Rat) string {
	places, _ := r.FloatPrec()
	return r.FloatString(places)
}

// numeral is how much of a number has been read, as far as a keyword cares.
type numeral struct {
	negative, inFraction, inExponent bool
	digits                           int // of the current part, saturating
	value                            int // an order or a remainder
}

// exploreNumerals builds the numerals that a keyword allows. It need not refuse malformed ones, since the
// result is intersected with anyNumber or anyInteger.
func exploreNumerals[K comparable](b *budget, start K, next func(K, rune) (K, bool), ends func(K) bool) *dfa {
	return explore(b, 4*maxModulus, start, func(n K, add func(span, K)) bool {
		for _, r := range "+-.0123456789Ee" {
			if to, ok := next(n, r); ok {
				add(span{r, r}, to)
			}
		}
		return ends(n)
	})
}

// bound is a minimum (side 1) or a maximum (side -1). It compares a numeral's magnitude with its own digit
// by digit, keeping the order so far in numeral.value.
type bound struct {
	whole, fraction string
	sign, side      int
	exclusive       bool
}

// bounded returns the numerals on one side of a limit.
func bounded(b *budget, limit *big.Rat, side int, exclusive bool) *dfa {
	magnitude := new(big.Rat).Abs(limit)
	if exclusive && limit.Sign() != 0 && magnitude.Cmp(big.NewRat(1e14, 1)) < 0 {
		// Stay far enough away that a client which reads float64 does not round to the limit.
		limit = new(big.Rat).Add(limit, new(big.Rat).Mul(magnitude, big.NewRat(int64(side), 1e15)))
		magnitude = magnitude.Abs(limit)
		exclusive = false
	}
	l := bound{sign: limit.Sign(), side: side, exclusive: exclusive}
	l.whole, l.fraction, _ = strings.Cut(decimal(magnitude), ".")
	plain := exploreNumerals(b, numeral{}, l.next, l.ends)
	if l.sign == 0 {
		return plain
	}
	return eitherNumeral(b, plain, l.scientific(b))
}

func (l bound) next(n numeral, r rune) (numeral, bool) {
	switch {
	case n.inExponent:
		// An exponent is allowed where it cannot carry a number that is in range out of it. In an exponent,
		// value is 1 if the number may grow, -1 if it may shrink, 0 if both.
		if n.digits == 0 && (r == '-' && n.value > 0 || r != '-' && n.value < 0) {
			return n, false
		}
		return numeral{inExponent: true, digits: 1}, true
	case r == 'e' || r == 'E':
		outward := l.side
		if n.negative {
			outward = -outward
		}
		switch {
		case l.sign == 0 || l.sign != l.side && outward > 0:
			outward = 0
		case outward > 0:
			outward = 1
		}
		return numeral{inExponent: true, value: outward}, l.ends(n)
	case r == '+':
		return n, false
	case r == '-':
		return numeral{negative: true}, n == numeral{} && (l.side < 0 || l.sign < 0)
	case r == '.':
		return numeral{negative: n.negative, inFraction: true, value: l.orderOfWhole(n)}, !n.inFraction
	}
	digits := l.whole
	if n.inFraction {
		digits = l.fraction
	}
	own := '0'
	if n.digits < len(digits) {
		own = rune(digits[n.digits])
	}
	n.value = cmp.Or(n.value, cmp.Compare(r, own))
	n.digits = min(n.digits+1, len(digits)+1)
	if n.inFraction && n.value != 0 {
		n.digits = len(digits) + 1 // decided
	}
	return n, true
}

func (l bound) orderOfWhole(n numeral) int {
	return cmp.Or(cmp.Compare(n.digits, len(l.whole)), n.value)
}

func (l bound) ends(n numeral) bool {
	order := n.value
	switch {
	case n.inExponent:
		return true
	case !n.inFraction:
		order = l.orderOfWhole(n)
		n.digits = 0
	}
	if order == 0 && n.digits < len(l.fraction) {
		order = -1
	}
	switch {
	case n.negative && l.sign > 0:
		order = -1
	case !n.negative && l.sign < 0:
		order = 1
	case n.negative:
		order = -order
	}
	return order == l.side || order == 0 && !l.exclusive
}

// multiples returns the numerals that are multiples of a step, or nil if it has too many digits.
func multiples(b *budget, step *big.Rat) *dfa {
	whole, fraction, _ := strings.Cut(decimal(step), ".")
	modulus, err := strconv.Atoi(whole + fraction)
	if err != nil || modulus <= 0 || modulus > maxModulus {
		return nil
	}
	next := func(n numeral, r rune) (numeral, bool) {
		switch {
		case r == '-':
			return n, true
		case r == '.':
			return numeral{inFraction: true, value: n.value}, !n.inFraction
		case r < '0' || r > '9':
			return n, false
		case n.inFraction && n.digits == len(fraction):
			return n, r == '0'
		case n.inFraction:
			n.digits++
		}
		n.value = (n.value*10 + int(r-'0')) % modulus
		return n, true
	}
	d := exploreNumerals(b, numeral{}, next, func(n numeral) bool {
		for range len(fraction) - n.digits {
			n.value = n.value * 10 % modulus
		}
		return n.value == 0
	})
	if d == nil {
		return nil
	}
	return minimize(b, d) // most remainders of a round step are alike, which keeps it small beside a range
}
