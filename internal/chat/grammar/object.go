package grammar

import (
	"slices"
	"strings"
)

const (
	maxKeyLength     = 256  // of a key that the schema does not declare
	maxBareKeyLength = 64   // of such a key without quotes
	maxExtraKeys     = 2048 // of one object, since each new key is compared with them all
)

// layout is the punctuation of an object.
type layout struct {
	open, comma, close Rule
	keys               []keyQuoting
	bareKeys           func() *dfa                    // what an undeclared key may be, if keys have no quotes
	value              func(n *node, key string) Rule // the key is empty if it is not declared
}

type keyQuoting struct {
	open, close Rule // close runs up to the value
	spelling
}

// object takes its members in any order, each once.
//
// A frame has a bit in seen for each declared key that was used, a list of the undeclared ones in link, and
// the number of members that were not required in count. Inside a key, text holds its characters, mark its
// quoting, and at and length its position in extraKeys; at is -1 where it has none.
type object struct {
	*layout
	names    []string // declared, sorted
	values   []Rule   // by name; nil where no value would do
	required string   // bits, by name
	min, max int32    // of count

	extra     Rule // the value of an undeclared key, or nil
	extraKeys language
	reserved  []string // the names that extraKeys holds too
	unlisted  bool     // undeclared keys are allowed only because the schema does not forbid them
}

func hasBit(bits string, i int) bool { return i/8 < len(bits) && bits[i/8]>>(i%8)&1 != 0 }

func withBit(bits string, i int) string {
	b := append([]byte(bits), make([]byte, max(0, i/8+1-len(bits)))...)
	b[i/8] |= 1 << (i % 8)
	return string(b)
}

func (o *object) step(x *stepper, f frame) {
	switch f.phase {
	case unopened:
		f.phase = opened
		x.call(o.open, f)
		return
	case inKey, inNewKey:
		o.stepKey(x, f)
		return
	}
	if f.phase != afterComma && f.count >= o.min && o.hasRequired(f) {
		x.enter(o.close, f.up)
	}
	// Having offered a comma, a mask must offer a key.
	steer := x.mode == steering && o.unlisted && f.phase != afterComma
	if !o.hasDeclared(x, f, "", anyRune, true) && (steer || !o.hasExtra(f)) {
		return
	}
	if f.phase == afterMember {
		f.phase = afterComma
		x.call(o.comma, f)
		return
	}
	f.phase = inKey
	if !o.hasExtra(f) {
		f.at = -1
	}
	for i, key := range o.keys {
		f.mark = int32(i)
		x.call(key.open, f)
	}
}

func (o *object) hasRequired(f frame) bool {
	for i := range len(o.required) {
		if i >= len(f.seen) || o.required[i]&^f.seen[i] != 0 {
			return false
		}
	}
	return true
}

func (o *object) isAvailable(f frame, i int) bool {
	return o.values[i] != nil && !hasBit(f.seen, i) && (f.count < o.max || hasBit(o.required, i))
}

// hasExtra reports whether another undeclared key may begin.
func (o *object) hasExtra(f frame) bool {
	used := 0
	if f.link != nil {
		used = int(f.link.count)
	}
	taken := used + len(o.reserved)
	return o.extra != nil && f.count < o.max && used < maxExtraKeys && o.extraKeys.count(0, 0, taken+1) > taken
}

// startingWith returns the range of sorted names that go on from prefix with a character in s.
func startingWith(names []string, prefix string, s span) (lo, hi int) {
	lo, _ = slices.BinarySearchFunc(names, s.lo, func(name string, r rune) int { return orderAfter(name, prefix, r) })
	hi, _ = slices.BinarySearchFunc(names, s.hi+1, func(name string, r rune) int { return orderAfter(name, prefix, r) })
	return lo, hi
}

// orderAfter compares name with prefix followed by r, ignoring the rest of name.
func orderAfter(name, prefix string, r rune) int {
	switch {
	case !strings.HasPrefix(name, prefix):
		return strings.Compare(name, prefix)
	case len(name) == len(prefix):
		return -1
	}
	return int(runeAt(name, len(prefix)) - r)
}

// hasDeclared reports whether an available name goes on from prefix with a character in s, or, if orEnds,
// is prefix itself.
func (o *object) hasDeclared(x *stepper, f frame, prefix string, s span, orEnds bool) bool {
	lo, hi := startingWith(o.names, prefix, s)
	if orEnds && lo > 0 && o.names[lo-1] == prefix {
		lo--
	}
	for i := lo; i < hi; i++ {
		if o.isAvailable(f, i) {
			return true
		}
		if x != nil {
			x.machine.work += i & 1
		}
	}
	return false
}

// taken counts the keys that an undeclared one may not become, among those that go on with a character in s.
func (o *object) taken(x *stepper, f frame, s span) int {
	if f.phase == inNewKey {
		return 0
	}
	lo, hi := startingWith(o.reserved, f.text, s)
	n := hi - lo
	for used := f.link; used != nil; used = used.link {
		x.machine.work += int(used.count & 1)
		if rest, ok := strings.CutPrefix(used.text, f.text); ok && rest != "" {
			if r := runeAt(rest, 0); r >= s.lo && r <= s.hi {
				n++
			}
		}
	}
	return n
}

// offersExtra reports whether the key at f may become an undeclared one.
func (o *object) offersExtra(f frame, mode mode) bool {
	steer := mode == steering && f.phase == inKey && f.pending == "" && (o.unlisted || !o.hasRequired(f))
	return f.at >= 0 && (!steer || !o.hasDeclared(nil, f, f.text, anyRune, true))
}

func (o *object) stepKey(x *stepper, f frame) {
	key := o.keys[f.mark]
	extra := o.offersExtra(f, x.mode)
	if f.pending == "" {
		o.endKey(x, f, extra)
		if key.ban != "" && x.symbol == int(key.ban[0]) {
			return
		}
	}
	var declared bool
	var taken int
	next := f
	c, ok := key.read(x, &next, func(s span) bool {
		declared = f.phase == inKey && o.hasDeclared(x, f, f.text, s, false)
		if declared && !o.extraKeys.continues(f.at, f.length, s) || !declared && !extra {
			next.at = -1
			return declared
		}
		taken = o.taken(x, f, s)
		next.at = f.at
		if o.extraKeys.countFrom(f.at, f.length, s, taken+1) <= taken {
			next.at = -1
		}
		return declared || next.at >= 0
	})
	if !ok {
		return
	}
	if !c.whole {
		next.at = f.at
		x.emit(next)
		return
	}
	r := c.spans[0].lo
	next.at = o.extraKeys.next(next.at, r)
	next.length = f.length + 1
	if !declared && taken == 0 {
		next.phase = inNewKey
	}
	next.text = ""
	if next.phase == inKey || x.mode == exact {
		next.text = f.text + string(r)
	}
	x.emit(next)
}

// endKey goes on to the value if the key may end here.
func (o *object) endKey(x *stepper, f frame, extra bool) {
	closer := o.keys[f.mark].close
	if !mayBegin(closer, x.symbol) {
		return
	}
	back := frame{rule: o, up: f.up, link: f.link, phase: afterMember, count: f.count, seen: f.seen}
	i, declared := slices.BinarySearch(o.names, f.text)
	value := o.extra
	declared = declared && f.phase == inKey
	switch {
	case declared && o.isAvailable(f, i):
		value = o.values[i]
		back.seen = withBit(f.seen, i)
	case declared || !extra || !o.extraKeys.ends(f.at, f.length) || wasUsed(f):
		return
	default:
		used := frame{link: f.link, text: f.text, count: 1}
		if f.phase == inNewKey && f.text == "" { // a sketch has lost the key, so it cannot vouch for another
			used.count = maxExtraKeys
		} else if f.link != nil {
			used.count += f.link.count
		}
		back.link = x.machine.intern(used)
	}
	if (!declared || !hasBit(o.required, i)) && (o.max != unbounded || f.count < o.min) {
		back.count++
	}
	x.call(closer, frame{rule: value, up: x.machine.intern(back)})
}

func wasUsed(f frame) bool {
	for used := f.link; used != nil && f.phase == inKey; used = used.link {
		if used.text == f.text {
			return true
		}
	}
	return false
}

func (o *object) sketch(f frame) frame {
	if f.phase == inNewKey {
		f.text = ""
		if f.pending == "" {
			f.length = o.extraKeys.nearLimit(f.at, f.length)
		}
	}
	return f
}

func (o *object) plainRoom(f frame, mode mode) (int, bool) {
	room := int(o.extraKeys.max - f.length)
	return room, (f.phase == inNewKey || f.phase == inKey && room > reach) &&
		f.pending == "" && o.extraKeys.dfa == anyString && o.offersExtra(f, mode)
}
