package toolparsers

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// prose follows the text of a reply, to tell markup that the model shows from markup that it means.
type prose struct {
	opener string // of reasoning
	opened bool   // the text holds the opener, so a closer belongs to that
	tail   string // the end of the text

	inFence bool
	fence   int  // the length of the mark that opened the fence
	mark    byte // its character
	inSpan  bool // of code within a line
	midLine bool // the line has more than indentation
	run     int  // of fence characters that the text ends with
	runMark byte
	leading bool // that run begins its line
}

func (p *prose) add(text string) {
	if text == "" {
		return
	}
	for i := range len(text) {
		p.addByte(text[i])
	}
	p.tail += text
	p.opened = p.opened || p.opener != "" && strings.Contains(p.tail, p.opener)
	p.tail = p.tail[max(0, len(p.tail)-len(p.opener)-2*utf8.UTFMax):]
}

func (p *prose) addByte(c byte) {
	if p.run > 0 && c != p.runMark {
		p.endRun()
	}
	switch c {
	case '`', '~':
		if p.run == 0 {
			p.runMark, p.leading = c, !p.midLine
		}
		p.run++
		p.midLine = true
	case '\n':
		p.midLine, p.inSpan = false, false
	case ' ', '\t', '\r':
	default:
		p.midLine = true
	}
}

func (p *prose) endRun() {
	const shortestFence = 3
	switch {
	case p.inFence:
		// Models also close a fence at the end of a line of code.
		p.inFence = p.runMark != p.mark || p.run < p.fence
	case p.leading && p.run >= shortestFence:
		p.inFence, p.fence, p.mark = true, p.run, p.runMark
	case p.runMark == '`':
		p.inSpan = !p.inSpan
	}
	p.run = 0
}

// shows tells whether what comes next stands in a code fence.
func (p prose) shows() bool {
	if p.run > 0 {
		p.endRun()
	}
	return p.inFence
}

// mayMention tells whether a reasoning marker that comes next reads as a part of the text: in code, in quotes
// or brackets, or as a word in a sentence.
func (p prose) mayMention() bool {
	if p.run > 0 {
		p.endRun()
	}
	if p.opened || p.inFence || p.inSpan {
		return true
	}
	if !p.midLine {
		return false
	}
	trimmed := strings.TrimRight(p.tail, spaces)
	last, _ := utf8.DecodeLastRuneInString(trimmed)
	if len(trimmed) < len(p.tail) {
		return !strings.ContainsRune(".!?。！？", last)
	}
	return unicode.In(last, unicode.Ps, unicode.Pi) || strings.ContainsRune(`"'*_`, last)
}
