package grammar

import (
	"fmt"
	"strings"
	"sync"
)

// builtin returns the strings that match all of one of this package's own patterns.
func builtin(pattern string) func() *dfa {
	return sync.OnceValue(func() *dfa {
		d, err := compilePattern(&budget{left: unbounded}, "^(?:"+pattern+")$")
		if err != nil {
			panic(fmt.Sprintf("grammar: pattern %s: %v", pattern, err))
		}
		return d
	})
}

const (
	yearPattern     = `(?:[1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])`
	byFourPattern   = `(?:0[48]|[2468][048]|[13579][26])`
	dayPattern      = `(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)`
	datePattern     = `(?:` + yearPattern + `-` + dayPattern + `|(?:\d\d` + byFourPattern + `|` + byFourPattern + `00)-02-29)`
	minutePattern   = `(?:[01]\d|2[0-3]):[0-5]\d`
	timePattern     = minutePattern + `:[0-5]\d(?:\.\d{1,9})?(?:Z|[+-]` + minutePattern + `)`
	clockPattern    = `T(?:\d{1,9}H(?:\d{1,9}M(?:\d{1,9}S)?)?|\d{1,9}M(?:\d{1,9}S)?|\d{1,9}S)`
	calendarPattern = `(?:\d{1,4}Y(?:\d{1,4}M(?:\d{1,6}D)?)?|\d{1,4}M(?:\d{1,6}D)?|\d{1,6}D)`
	labelPattern    = `[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?`
	hostPattern     = labelPattern + `(?:\.` + labelPattern + `)*`
	atomPattern     = `[\w!#$%&'*+/=?^{|}~-]`
	emailPattern    = atomPattern + `(?:` + atomPattern + `|\.` + atomPattern + `){0,31}@(?:` + labelPattern + `\.)+[A-Za-z]{2,24}`
	octetPattern    = `(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`
	hexPattern      = `[0-9A-Fa-f]`
	pathPattern     = `(?:[\w.~!$&'()*+,;=:@-]|%` + hexPattern + `{2})`
	queryPattern    = `(?:\?(?:[/?]|` + pathPattern + `)*)?(?:#(?:[/?]|` + pathPattern + `)*)?`
	uriPattern      = `(?:[A-Za-z][A-Za-z0-9+.-]{0,31}://(?:[\w.~-]+(?::[\w.~-]*)?@)?[A-Za-z0-9]+(?:[.-]+[A-Za-z0-9]+)*(?::\d{1,4}|:[1-5]\d{4})?` +
		`(?:/` + pathPattern + `*)*|[A-Za-z][A-Za-z0-9+.-]{0,31}:` + pathPattern + `(?:/|` + pathPattern + `)*|file://(?:/` + pathPattern + `*)+)` + queryPattern
	relativePattern = `(?:/|/?[\w.~-]+(?:/` + pathPattern + `*)*)?` + queryPattern
)

func ipv6Pattern() string {
	const group = hexPattern + `{1,4}`
	groups := func(least, most int) string {
		if most == 0 {
			return ""
		}
		return fmt.Sprintf(`(?:%s(?::%s){%d,%d}){%d,1}`, group, group, max(least-1, 0), most-1, min(least, 1))
	}
	forms := []string{groups(8, 8)}
	for before := range 8 {
		forms = append(forms, groups(before, before)+"::"+groups(0, 7-before))
	}
	return strings.Join(forms, "|")
}

func uuidPattern(version, variant string) string {
	return strings.NewReplacer("x", hexPattern, "V", version, "N", variant).Replace(`x{8}-x{4}-Vx{3}-Nx{3}-x{12}`)
}

// format is the usual part of a string format: all of it is valid, but not every rare spelling is in it.
type format struct {
	strings   func() *dfa // nil for a standard format that cannot be enforced
	maxLength int32
}

// formats lists the formats that mean something. Any other is an annotation, as the standard says.
var formats = func() map[string]format {
	all := map[string]format{
		"date":          {builtin(datePattern), unbounded},
		"time":          {builtin(timePattern), unbounded},
		"date-time":     {builtin(datePattern + "T" + timePattern), unbounded},
		"duration":      {builtin(`P(?:\d{1,4}W|` + clockPattern + `|` + calendarPattern + `(?:` + clockPattern + `)?)`), unbounded},
		"email":         {builtin(emailPattern), 254},
		"hostname":      {builtin(hostPattern), 253},
		"ipv4":          {builtin(octetPattern + `(?:\.` + octetPattern + `){3}`), unbounded},
		"ipv6":          {builtin(ipv6Pattern()), unbounded},
		"uri":           {builtin(uriPattern), unbounded},
		"uri-reference": {builtin(uriPattern + "|" + relativePattern), unbounded},
		"uuid":          {builtin(uuidPattern(hexPattern, hexPattern)), unbounded},
		"json-pointer":  {builtin(`(?:/(?:[^/~]|~[01])*)*`), unbounded},

		"regex": {}, "uri-template": {}, "relative-json-pointer": {},
	}
	for alias, name := range map[string]string{
		"idn-email": "email", "idn-hostname": "hostname", "iri": "uri", "url": "uri", "iri-reference": "uri-reference",
	} {
		all[alias] = all[name]
	}
	for _, version := range "1345678" {
		all["uuid"+string(version)] = format{builtin(uuidPattern(string(version), `[89abAB]`)), unbounded}
	}
	return all
}()
