package wire

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gin-gonic/gin"
	"golang.org/x/text/encoding/unicode"

	"verbatim/internal/chat"
)

func init() { gin.SetMode(gin.ReleaseMode) }

func read(body, encoding string) Value {
	c, _ := gin.CreateTestContext(httptest.NewRecorder())
	c.Request = httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
	c.Request.Header.Set("Content-Encoding", encoding)
	return Read(c)
}

func zipped(text string) string {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = w.Write([]byte(text)) // a buffer takes everything
	_ = w.Close()
	return packed.String()
}

func TestSpellingsOfOneBody(t *testing.T) {
	const clean = `{"text": "é😀", "n": 50, "on": true}`
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		return text
	}
	for name, v := range map[string]Value{
		"clean":             read(clean, ""),
		"gzip":              read(zipped(clean), "GZIP"),
		"a byte-order mark": read("\uFEFF"+clean+"\r\n", ""),
		"UTF-16LE":          read(utf16(unicode.LittleEndian), ""),
		"UTF-16BE":          read(utf16(unicode.BigEndian), ""),
		"escapes":           read(`{"t\u0065xt":"\u00e9\ud83d\ude00","n":5e1,"on":true}`, ""),
		"quoted scalars":    read(`{"text": "é😀", "n": " 50 ", "on": "True"}`, ""),
		"repeats and nulls": read(`{"n": 1, "other": null, "text": "é😀", "on": 1, "n": 50.0}`, ""),
	} {
		body := v.Object()
		if got := fmt.Sprint(body.Get("text").Text(), OrZero(body.Get("n").Int(0, 99)), body.Get("on").Bool(), body.Err()); got != "é😀50 true <nil>" {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestLimitsAndBadBodies(t *testing.T) {
	nested := func(depth int) string {
		return `{"a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	values := func(count int) string { return `{"a":[0` + strings.Repeat(",0", count-2) + "]}" }
	sized := func(size int) string { return "{}" + strings.Repeat(" ", size-2) }
	for _, c := range []struct{ body, encoding, want string }{
		{nested(MaxNesting), "", ""},
		{nested(MaxNesting + 1), "", "nested deeper"},
		{`{"a":"\"` + strings.Repeat("[", 2*MaxNesting) + `"}`, "", ""},
		{values(MaxValues), "", ""},
		{values(MaxValues + 1), "", "JSON values"},
		{sized(MaxBodyBytes), "", ""},
		{sized(MaxBodyBytes + 1), "", "32 MiB"},
		{zipped(sized(MaxBodyBytes + 1)), "gzip", "32 MiB"},
		{"{}", "gzip", "not gzip"},
		{"{}", "br", "only gzip"},
		{"", "", "not valid JSON"},
		{`{"a":1,}`, "", "at byte"},
		{"{\"a\":\"\xe9\"}", "", "UTF-8"},
		{"[]", "", "a JSON object"},
	} {
		if err := read(c.body, c.encoding).Err(); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.30q: got %v, want %q", c.body, err, c.want)
		}
	}
}

func TestFields(t *testing.T) {
	whole := func(v Value) any { return OrZero(v.Int(0, math.MaxInt)) }
	inputs := func(v Value) any { return Inputs(v, MaxItems) }
	sampling := func(v Value) any { return Sampling(v.Object()).Bias }
	result := func(v Value) any {
		return ResultText(v, func(p Part) (string, bool) {
			if p.Type != "text" {
				return "", false
			}
			return p.Text(), true
		})
	}
	for _, c := range []struct {
		json string
		read func(Value) any
		want string // the value, or the field at fault
	}{
		{`1e30`, whole, fmt.Sprint(math.MaxInt)},
		{`1.5`, whole, "v"},
		{`"NaN"`, whole, "v"},
		{`-1`, whole, "v"},
		{`-1`, func(v Value) any { return MaxTokens(v, 1) }, "<nil>"},
		{`" User "`, func(v Value) any { return v.Keyword() }, "user"},
		{`"a\"b"`, func(v Value) any { return ToolName(v) }, "v"},
		{`"12"`, inputs, "[{12 []}]"},
		{`[1, 2]`, inputs, "[{ [1 2]}]"},
		{`["a", [3]]`, inputs, "[{a []} { [3]}]"},
		{`["a", null]`, inputs, "v[1]"},
		{`[[1, "x"]]`, inputs, "v[0][1]"},
		{`{"logit_bias": {"5": 2}}`, sampling, "map[5:2]"},
		{`{"logit_bias": [[5, false]]}`, sampling, "map[5:-100]"},
		{`{"top_p": 2, "min_p": 2}`, sampling, "v.top_p"},
		{`null`, result, ""},
		{`["a", {"type": "input_text", "text": "b"}, {"type": "video"}]`, result, "a\nb\n[video left out: this model reads only text]"},
		{`{"type": "city", "size": 3}`, result, `{"type": "city", "size": 3}`},
		{`[{"id": 1}]`, result, `[{"id": 1}]`},
	} {
		body := Parse([]byte(`{"v": ` + c.json + `}`)).Object()
		got := fmt.Sprint(c.read(body.Get("v")))
		if err := body.Err(); err != nil {
			got = chat.AsError(err).Field
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.json, got, c.want)
		}
	}
}

func TestEncodeLeavesNoLineBreak(t *testing.T) {
	if got, want := string(Encode("<a>\n\u0085\u2028😀")), `"<a>\n\u0085\u2028😀"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
