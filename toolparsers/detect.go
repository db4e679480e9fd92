package toolparsers

import "slices"

// Detect returns the model's format: a built-in one if that fits, or else one named "learned", which is derived
// from the template. A model without any gets hermes, which Prepare then explains in the prompt. A model with one
// that cannot be learned gets a format named "unknown", which separates reasoning but reads no calls, and whose
// Syntax has no Call patterns.
func Detect(m Model) Format {
	for _, p := range registered() {
		if p.detect != nil && p.detect(m) {
			return p.fit(m)
		}
	}
	p := newProbe(m)
	type candidate struct {
		name   string
		family family
		form   argumentsForm
	}
	var written, signed []candidate
	for _, b := range builtins {
		f := b.fit(p)
		if form := p.argumentsFor(f.usual); form != notShown {
			written = append(written, candidate{b.name, f, form})
		} else if f.signed {
			signed = append(signed, candidate{b.name, f, asObject})
		}
	}
	candidates := slices.Concat(written, signed)
	if p.hasForeignFormat() {
		candidates = nil
	}
	for _, c := range candidates {
		// Such templates are known to write calls wrongly.
		if c.family.inline && c.family.signed || p.readsBack(c.family, c.form) {
			return newFormat(c.name, c.family, p)
		}
	}
	switch {
	case p.learned() != nil:
		return newFormat(learnedName, *p.learned(), p)
	case len(candidates) > 0:
		return newFormat(candidates[0].name, candidates[0].family, p)
	case p.knowsTools():
		return newFormat(unknownName, family{}, p)
	}
	return newFormat("hermes", hermes(p), p)
}
