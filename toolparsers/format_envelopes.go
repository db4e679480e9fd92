package toolparsers

import "strings"

// envelopeLayouts are the members that models put in a JSON object that holds a call, up to its arguments.
// Where the name is not among them, it follows the arguments.
var envelopeLayouts = func() (layouts []string) {
	const name, kind = `"name" : "NAME" , `, `"type" : "function" , `
	for _, before := range []string{name, kind + name, name + kind, "", kind} {
		layouts = append(layouts, before+`"parameters"`, before+`"arguments"`)
	}
	return layouts
}()

// envelopes returns the Call patterns of envelopeLayouts.
func envelopes() (calls []string) {
	for _, layout := range envelopeLayouts {
		layout += " : {arguments}"
		if !strings.Contains(layout, "NAME") {
			layout += ` , "name" : "NAME"`
		}
		calls = append(calls, loosely("{ "+strings.Replace(layout, "NAME", "{name}", 1)+" }"))
	}
	return calls
}

// unmarkedEnvelopes returns the openers of envelopeLayouts after the given words. They look ahead, so that
// JSON that is no call passes as soon as it differs from one.
func unmarkedEnvelopes(before string) (openers []opener) {
	for _, layout := range envelopeLayouts {
		o := unmarked(before+" { & "+strings.Replace(layout, "NAME", " NAME ", 1), readEnvelope)
		if !strings.Contains(layout, "NAME") {
			o.pattern = append(o.pattern, ":", "{")
			o.later = `{any}"{name}"`
		}
		openers = append(openers, o)
	}
	return openers
}

// callArray is a JSON array of call objects after a marker, and before another unless end is empty.
func callArray(begin, end, object string) family {
	f := family{
		usual:  Spelling{Open: begin + "{_}[{_}", Call: []string{object}, Separator: ",{ }", Close: "{_}]" + end},
		next:   []opener{marked(", {", readEnvelope)},
		closer: words("?, ?]"),
	}
	if end != "" {
		f.closer = append(f.closer, "?"+end)
	}
	f.acceptArray(begin+" ?[", end, object)
	return f
}

// acceptArray adds the opener and the spelling of call objects that follow the given words.
func (f *family) acceptArray(begin, end string, objects ...string) {
	f.openers = append(f.openers, marked(begin+" {", readEnvelope))
	f.others = append(f.others, Spelling{
		Open:      strings.TrimSuffix(words(begin+" {").published(""), "{"),
		Call:      append(envelopes(), objects...),
		Separator: "{_},{_}",
		Close:     "{_}{?]}" + end,
	})
}

// around returns each pattern between two others.
func around(before string, patterns []string, after string) (wrapped []string) {
	for _, p := range patterns {
		wrapped = append(wrapped, before+p+after)
	}
	return wrapped
}
