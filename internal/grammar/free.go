package grammar

import "strings"

// Exit is a marker that ends free text.
type Exit struct {
	Marker string
	// Then matches the rest of the text. If it is nil, the marker's last byte is refused.
	Then Rule
	// Replay tells that Then matches the marker too.
	Replay bool
	// Tentative tells that the marker may be a mere mention, so the free text also goes on. From then on it
	// cannot end, and leaves only by an exit that is not tentative.
	Tentative bool
}

// free keeps the end of the text that could begin a marker in text, and sets phase after a tentative exit.
type free struct {
	exits  []Exit
	mayEnd bool
}

// Free matches any bytes and any control tokens up to the first exit, or, if mayEnd, to the end of the
// text. No rule may follow it.
func Free(mayEnd bool, exits ...Exit) Rule { return &free{exits, mayEnd} }

func (r *free) step(x *stepper, f frame) {
	switch x.symbol {
	case endOfText:
		if r.mayEnd && f.phase == 0 {
			x.resume(f.up)
		}
		return
	case anyControl:
		x.emit(f)
		return
	}
	tail := f.text + x.byteText()
	mentioned, stays := f.phase != 0, true
	f.text = ""
	for _, exit := range r.exits {
		if !strings.HasSuffix(tail, exit.Marker) {
			if n := overlap(tail, exit.Marker); n > len(f.text) {
				f.text = exit.Marker[:n]
			}
			continue
		}
		if exit.Tentative {
			f.phase = 1
		} else {
			stays = false
		}
		switch {
		case exit.Then == nil || exit.Tentative && mentioned:
		case exit.Replay:
			x.replay(exit.Marker, frame{rule: exit.Then, up: f.up})
		case mentioned: // the marker also ends what the mention began
			x.committed = append(x.committed, frame{rule: exit.Then, up: f.up})
		default:
			x.emit(frame{rule: exit.Then, up: f.up})
		}
	}
	if stays {
		x.emit(f)
	}
}

// overlap returns the length of the longest end of text that begins marker.
func overlap(text, marker string) int {
	n := min(len(text), len(marker))
	for !strings.HasSuffix(text, marker[:n]) {
		n--
	}
	return n
}
