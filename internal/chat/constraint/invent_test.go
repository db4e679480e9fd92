package constraint

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

const inventedEnd = "<|over|>"

// inventor writes the chat template of a format that no model has.
type inventor struct {
	*rand.Rand
	style int
	names []string
	gap   string
}

func newInventor(r *rand.Rand) *inventor {
	names := strings.Fields("act run invoke step job call use op task plan item field slot datum value note muse ponder reply say part")
	r.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return &inventor{Rand: r, style: r.IntN(8), names: names, gap: []string{"", "", "\n", " ", "\n  "}[r.IntN(5)]}
}

func (v *inventor) pick(choices ...string) string { return choices[v.IntN(len(choices))] }

func (v *inventor) name() string {
	name := v.names[0]
	v.names = v.names[1:]
	return name
}

func (v *inventor) markers() (open, closing string) {
	name := v.name()
	shapes := [][2]string{
		{"<%s>", "</%s>"}, {"<|%s|>", "<|/%s|>"}, {"[%s]", "[/%s]"}, {"⟦%s⟧", "⟦/%s⟧"},
		{"<|%s_begin|>", "<|%s_end|>"}, {"@@%s@@", "@@end_%s@@"}, {"<ns:%s>", "</ns:%s>"}, {"<｜%s▁in｜>", "<｜%s▁out｜>"},
	}[v.style]
	if shapes[0] == "[%s]" {
		name = strings.ToUpper(name)
	}
	return fmt.Sprintf(shapes[0], name), fmt.Sprintf(shapes[1], name)
}

// say is the Jinja that prints texts as they are.
func say(texts ...string) string { return "{{ " + strconv.Quote(strings.Join(texts, "")) + " }}" }

const (
	callName  = "{{ c.function.name }}"
	callJSON  = "{{ c.function.arguments | tojson }}"
	eachValue = "{% for k, v in c.function.arguments.items() %}"
	rawValue  = "{{ v if v is string else v | tojson }}"
)

func (v *inventor) id() string {
	return v.pick("{{ c.id }}", "{{ loop.index }}", "call_{{ loop.index0 }}")
}

func (v *inventor) envelope() string {
	nameKey, argumentsKey := v.pick("name", "tool", "fn", "action", "id"), v.pick("arguments", "input", "with", "params")
	colon := v.pick(": ", ":")
	members := []string{say(`"`, nameKey, `"`, colon, `"`) + callName + say(`"`), say(`"`, argumentsKey, `"`, colon) + callJSON}
	if v.IntN(3) == 0 {
		members = append(members, say(`"ref"`, colon, `"`)+v.id()+say(`"`))
	}
	if v.IntN(3) == 0 {
		v.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	}
	object := say("{") + strings.Join(members, say(v.pick(", ", ",", ",\n  "))) + say("}")
	if v.IntN(5) == 0 {
		return say(`{"type": "function", "function": `) + object + say("}")
	}
	return object
}

// named returns a call whose name comes first, and whether it has markers of its own.
func (v *inventor) named(arguments string) (call string, marked bool) {
	open, closing := v.markers()
	tag := v.name()
	switch v.IntN(6) {
	case 0:
		return say("<", tag, ` name="`) + callName + say(`">`, v.gap) + arguments + say("</", tag, ">"), true
	case 1:
		return say("<", tag, ` id="`) + v.id() + say(`" name="`) + callName + say(`">`, v.gap) + arguments + say("</", tag, ">"), true
	case 2:
		return say("<", tag, "=") + callName + say(">", v.gap) + arguments + say("</", tag, ">"), true
	case 3:
		return say(open) + callName + say(closing, v.gap) + arguments, false
	case 4:
		return callName + say(open) + v.id() + say(closing, v.gap) + arguments, false
	}
	return callName + say(v.pick("\n", open)) + arguments, false
}

func (v *inventor) tagged() string {
	tag := v.name()
	keyOpen, keyClose := v.markers()
	open, closing := v.markers()
	value := rawValue
	switch v.IntN(7) {
	case 0:
		value = "{{ v | tojson }}"
	case 1:
		value = `{% if v is string %}{{ v | replace("&", "&amp;") | replace("<", "&lt;") }}{% else %}{{ v | tojson }}{% endif %}`
	case 2:
		value = `{% if v is string and ("<" in v or "\n" in v) %}<![CDATA[{{ v }}]]>{% else %}` + rawValue + "{% endif %}"
	case 3:
		value = "{% if v is string %}«{{ v }}»{% else %}{{ v | tojson }}{% endif %}"
	}
	var argument string
	switch v.IntN(7) {
	case 0:
		argument = say("<", tag, ` key="`) + "{{ k }}" + say(`">`) + value + say("</", tag, ">")
	case 1:
		argument = say("<", tag, ` key="`) + `{{ k }}" kind="{{ "text" if v is string else "json" }}">` + value + say("</", tag, ">")
	case 2:
		argument = say("<", tag, "=") + "{{ k }}" + say(">\n") + value + say("\n</", tag, ">")
	case 3:
		argument = "<{{ k }}>" + value + "</{{ k }}>"
	case 4:
		argument = say(keyOpen) + "{{ k }}" + say(open) + value
	case 5:
		argument = say(open) + "{{ k }}" + say(v.pick("=", ": ")) + value + say(closing)
	default:
		argument = say(keyOpen) + "{{ k }}" + say(keyClose, v.gap, open) + value + say(closing)
	}
	return eachValue + argument + say(v.gap) + "{% endfor %}"
}

func (v *inventor) call() (call string, marked bool) {
	const comma = "{% if not loop.last %}, {% endif %}{% endfor %}"
	switch v.IntN(9) {
	case 0, 1, 2:
		return v.envelope(), false
	case 3, 4:
		return v.named(callJSON)
	case 5:
		if v.IntN(2) == 0 {
			return callName + "(" + eachValue + "{{ k }}={{ v | tojson }}" + comma + ")", false
		}
		quote, _ := v.markers()
		return callName + say("{") + eachValue + "{{ k }}:{% if v is string %}" + say(quote) + "{{ v }}" + say(quote) +
			`{% else %}{{ v | tojson | replace('"', "" if v is mapping else ` + strconv.Quote(quote) + `) }}{% endif %}` + comma + say("}"), false
	}
	return v.named(v.tagged())
}

func (v *inventor) calls() string {
	call, marked := v.call()
	open, closing := v.markers()
	separator := v.pick("", "\n", "\n\n")
	wrapped := v.IntN(2) == 0
	if !marked && (!wrapped || v.IntN(2) == 0 || strings.Contains(call, "items()")) {
		call = say(open, v.gap) + call + say(v.gap, closing)
	} else if !marked {
		separator = v.pick(", ", "\n", ";", open)
	}
	loop := "{% for c in m.tool_calls %}" + call + "{% if not loop.last %}" + say(separator) + "{% endif %}{% endfor %}"
	if separator == ", " {
		loop = say("[") + loop + say("]")
	}
	if wrapped {
		open, closing = v.markers()
		loop = say(open, v.gap) + loop + say(v.gap, closing)
	}
	return "{% if m.tool_calls %}{% if m.content %}" + say(v.pick("", "\n", "\n\n")) + "{% endif %}" + loop + "{% endif %}"
}

// template returns a template, and whether it shows reasoning.
func (v *inventor) template() (source string, reasons bool) {
	open, closing := v.markers()
	gap := v.pick("", "\n")
	thought := say(open, gap) + `{{ m.reasoning_content or "" }}` + say(gap, closing, gap)
	prompt := "<|turn|>model\n"
	switch v.IntN(4) {
	case 0:
		thought = ""
	case 1:
		prompt += open + gap
	case 2:
		thought = "{% if m.reasoning_content %}" + thought + "{% endif %}"
	}
	answer := "{{ m.content }}"
	if v.IntN(4) == 0 {
		open, closing = v.markers()
		answer = "{% if m.content %}" + say(open) + answer + say(closing) + "{% endif %}"
	}
	return "{% if tools %}<|turn|>system\n{{ tools | tojson }}" + inventedEnd + "{% endif %}{% for m in messages %}" +
		`{% if m.role == "assistant" %}` + say("<|turn|>model\n") + thought + answer + v.calls() +
		"{% else %}<|turn|>{{ m.role }}\n{{ m.content }}{% endif %}" + inventedEnd + "{% endfor %}" + say(prompt), thought != ""
}
