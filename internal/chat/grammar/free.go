package grammar

import "strings"

// Exit is a marker that ends free text.
type Exit struct {
	Marker string
	// Then matches the rest of the text. If it is nil, the marker's last byte is refused.
	Then Rule
	// Replay tells that Then matches the marker too.
	Replay bool
	// Final tells that the marker ends every other reading of the text. It excludes Replay.
	Final bool
}

// free keeps the end of the text that could begin a marker in text.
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
		if r.mayEnd {
			x.resume(f.up)
		}
		return
	case anyControl:
		x.emit(f)
		return
	}
	tail := f.text + x.byteText()
	stays := true
	f.text = ""
	for _, exit := range r.exits {
		if !strings.HasSuffix(tail, exit.Marker) {
			if n := overlap(tail, exit.Marker); n > len(f.text) {
				f.text = exit.Marker[:n]
			}
			continue
		}
		stays = false
		switch {
		case exit.Then == nil:
		case exit.Replay:
			x.replay(exit.Marker, frame{rule: exit.Then, up: f.up})
		case exit.Final:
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
