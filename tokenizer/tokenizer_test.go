package tokenizer

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

func TestStream(t *testing.T) {
	for name, c := range map[string]struct{ pieces, want []string }{
		"emoji byte by byte":    {[]string{"\xf0", "\x9f", "\x98", "\x8a"}, []string{"", "", "", "😊"}},
		"straddling tokens":     {[]string{"a\xe4", "\xbd\xa0\xe5\xa5", "\xbd"}, []string{"a", "你", "好"}},
		"real replacement":      {[]string{"\xef\xbf", "\xbd"}, []string{"", "\uFFFD"}},
		"one per subpart":       {[]string{"\xf1\x80\x80", "\xe1\x80", "\xc2b"}, []string{"", "\uFFFD", "\uFFFD\uFFFDb"}},
		"surrogate":             {[]string{"\xed\xa0\x80"}, []string{"\uFFFD\uFFFD\uFFFD"}},
		"overlong":              {[]string{"\xc0", "\xaf"}, []string{"\uFFFD", "\uFFFD"}},
		"beyond the last plane": {[]string{"\xf4", "\x90"}, []string{"", "\uFFFD\uFFFD"}},
		"NUL":                   {[]string{"\x00"}, []string{"\x00"}},
	} {
		var stream Stream
		var got []string
		for _, piece := range c.pieces {
			got = append(got, stream.Feed(piece))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func randomText(random *rand.Rand, alphabet []string, most int) []string {
	parts := make([]string, random.IntN(most+1))
	for i := range parts {
		parts[i] = alphabet[random.IntN(len(alphabet))]
	}
	return parts
}

func cutAtRandom(random *rand.Rand, parts []string) (pieces []string) {
	for len(parts) > 0 {
		size := random.IntN(min(len(parts), 5) + 1)
		pieces, parts = append(pieces, strings.Join(parts[:size], "")), parts[size:]
	}
	return pieces
}

func TestAnyBytesCutAnywhereGiveTheSameText(t *testing.T) {
	var edges []string
	for _, b := range []byte("a\x00\x7f\x80\x8f\x90\x9f\xa0\xbd\xbf\xc0\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5\xff") {
		edges = append(edges, string([]byte{b}))
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 20000 {
		bytes := append(randomText(random, edges, 12), ".")
		want, err := unicode.UTF8.NewDecoder().String(strings.Join(bytes, ""))
		if err != nil {
			t.Fatal(err)
		}
		var stream Stream
		got := ""
		for _, piece := range cutAtRandom(random, bytes) {
			text := stream.Feed(piece)
			got += text
			if !utf8.ValidString(text) || len(stream.held) > 3 {
				t.Fatalf("%q: emitted %q and holds %q", bytes, text, stream.held)
			}
		}
		if got != want {
			t.Fatalf("%q: got %q, want %q", bytes, got, want)
		}
	}
}

// firstStop is the rule, written plainly.
func firstStop(text string, stops []string) (before, stop string) {
	for end := range len(text) + 1 {
		for _, candidate := range stops {
			if strings.HasSuffix(text[:end], candidate) && len(candidate) > len(stop) {
				stop = candidate
			}
		}
		if stop != "" {
			return text[:end-len(stop)], stop
		}
	}
	return text, ""
}

func TestStopsFollowTheRuleHoweverTextIsCut(t *testing.T) {
	alphabet := []string{"a", "b", "。", "、"}
	random := rand.New(rand.NewPCG(2, 2))
	for range 20000 {
		stops := make([]string, random.IntN(4))
		for i := range stops {
			stops[i] = strings.Join(randomText(random, alphabet, 4), "")
		}
		characters := randomText(random, alphabet, 16)
		matcher := NewStops(stops)
		var got, stop string
		for _, piece := range cutAtRandom(random, characters) {
			var released string
			released, stop = matcher.Feed(piece)
			got += released
			held := string(matcher.held)
			mayBeStop := slices.ContainsFunc(stops, func(s string) bool { return strings.HasPrefix(s, held) })
			if !utf8.ValidString(released) || held != "" && !mayBeStop {
				t.Fatalf("%q with stops %q: released %q and holds %q", characters, stops, released, held)
			}
		}
		got += matcher.Flush()
		if want, wantStop := firstStop(strings.Join(characters, ""), stops); got != want || stop != wantStop {
			t.Fatalf("%q with stops %q: got %q, %q; want %q, %q", characters, stops, got, stop, want, wantStop)
		}
	}
}
