package toolparsers

// Detect returns the model's format. A model without one gets hermes, which Prepare then explains in the
// prompt. A model with a format that is not registered gets one named "unknown", which separates reasoning
// but reads no calls, and whose Syntax has no Call patterns.
func Detect(m Model) Format {
	for _, p := range registered() {
		if p.detect != nil && p.detect(m) {
			return p.fit(m)
		}
	}
	p := newProbe(m)
	writesCalls := func(f family) bool { return p.argumentsFor(f.usual) != notShown }
	for _, fits := range []func(family) bool{writesCalls, func(f family) bool { return f.signed }} {
		for _, b := range builtins {
			if f := b.fit(p); fits(f) && !p.hasForeignFormat() {
				return newFormat(b.name, f, p)
			}
		}
	}
	if p.knowsTools() {
		return newFormat(unknownName, unknown(p), p)
	}
	return newFormat("hermes", hermes(p), p)
}

// unknown reads no calls. It drops only the marker with which Apriel ends an answer that follows reasoning.
func unknown(p *probe) family {
	if end := "[END FINAL RESPONSE]"; p.mentions(end) {
		return family{noise: []string{end}}
	}
	return family{}
}
