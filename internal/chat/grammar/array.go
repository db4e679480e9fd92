package grammar

// The phases of arrays and objects.
const (
	unopened int32 = iota
	opened
	afterMember
	afterComma
	inKey    // which may still become a declared key, or one that was used
	inNewKey // which cannot
)

var (
	openBracket  = Words(map[string]Rule{"[": Space})
	closeBracket = Literal("]")
	comma        = Words(map[string]Rule{",": Space})
)

// array keeps the number of items in count, as far as it matters.
type array struct {
	open, comma, close Rule
	items              []Rule // by position, the last for all further ones; each takes the space after it
	min, max           int32
}

func (a *array) step(x *stepper, f frame) {
	if f.phase == unopened {
		f.phase = opened
		x.call(a.open, f)
		return
	}
	if f.phase != afterComma && f.count >= a.min {
		x.enter(a.close, f.up)
	}
	switch {
	case f.count >= a.max:
	case f.phase == afterMember:
		f.phase = afterComma
		x.call(a.comma, f)
	default:
		last := int32(len(a.items) - 1)
		item := a.items[min(f.count, last)]
		if a.max != unbounded || f.count < max(a.min, last) {
			f.count++
		}
		f.phase = afterMember
		x.call(item, f)
	}
}
