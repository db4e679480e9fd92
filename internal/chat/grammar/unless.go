package grammar

// unless follows two rules at once. Once it has begun, link holds the readings of the guard, and up one of
// the body.
type unless struct{ guard, body Rule }

// Unless matches the texts of body that have no prefix that guard matches. No rule may follow it. It can lead
// to a dead end only if body leaves no way around the guard, which free text always does.
func Unless(guard, body Rule) Rule { return &unless{guard, body} }

func (u *unless) step(x *stepper, f frame) {
	m := x.machine
	if f.link == nil {
		f.link = m.intern(frame{rule: u.guard, up: m.intern(frame{rule: finish{}})})
		f.up = m.intern(frame{rule: u.body, up: f.up})
	}
	var guards []*stack
	if x.symbol >= 0 {
		guards = m.advance([]*stack{f.link}, x.symbol, exact, false)
	}
	if len(guards) == 0 {
		x.resume(f.up)
		return
	}
	if len(m.advance(guards, endOfText, exact, false)) > 0 {
		return
	}
	link := guards[0]
	for _, guard := range guards[1:] {
		link = m.intern(frame{rule: fork{}, up: link, link: guard})
	}
	for _, body := range m.advance([]*stack{f.up}, x.symbol, x.mode, x.control) {
		x.emit(frame{rule: u, up: body, link: link})
	}
}

type oneByte struct{ test func(byte) bool }

// Byte matches one byte that passes a test.
func Byte(test func(byte) bool) Rule { return &oneByte{test} }

func (r *oneByte) step(x *stepper, f frame) {
	if x.symbol >= 0 && r.test(byte(x.symbol)) {
		x.emitStack(f.up)
	}
}
