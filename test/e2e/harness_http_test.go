package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

// object is a JSON object in a request.
type object = map[string]any

// httpClient has no proxy, so it reaches only the address that it is given.
var httpClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 128}, Timeout: 3 * patience}

// response is a whole HTTP response.
type response struct {
	Status int
	Header http.Header
	Body   []byte
}

// newRequest sends a string or bytes as they are, and any other body but nil as JSON. Headers are pairs of name
// and value.
func (s *server) newRequest(ctx context.Context, method, path string, body any, headers ...string) (*http.Request, error) {
	var content []byte
	var err error
	switch body := body.(type) {
	case nil:
	case string:
		content = []byte(body)
	case []byte:
		content = body
	default:
		content, err = json.Marshal(body)
		if err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, s.URL+path, bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
		if pair[0] == "Host" {
			request.Host = pair[1]
		}
	}
	return request, nil
}

// try is send for any goroutine.
func (s *server) try(ctx context.Context, method, path string, body any, headers ...string) (*response, error) {
	request, err := s.newRequest(ctx, method, path, body, headers...)
	if err != nil {
		return nil, err
	}
	answer, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	content, err := io.ReadAll(answer.Body)
	return &response{Status: answer.StatusCode, Header: answer.Header, Body: content}, err
}

func (s *server) send(t testing.TB, method, path string, body any, headers ...string) *response {
	t.Helper()
	r, err := s.try(t.Context(), method, path, body, headers...)
	must(t, err)
	return r
}

func (s *server) get(t testing.TB, path string, headers ...string) *response {
	t.Helper()
	return s.send(t, http.MethodGet, path, nil, headers...)
}

func (s *server) post(t testing.TB, path string, body any, headers ...string) *response {
	t.Helper()
	return s.send(t, http.MethodPost, path, body, headers...)
}

// metric returns one sample of /metrics, which must be there.
func (s *server) metric(t testing.TB, name string) int {
	t.Helper()
	page := s.get(t, "/metrics", "Accept-Encoding", "identity") // a compressor would be a megabyte of the heap
	_, rest, _ := strings.Cut(string(page.Body), "\n"+name+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		t.Fatalf("/metrics has no sample %s", name)
	}
	return int(value)
}

// awaitSequences waits until exactly so many sequences run and wait.
func (s *server) awaitSequences(t testing.TB, running, waiting int) {
	t.Helper()
	eventually(t, fmt.Sprintf("%d sequences run and %d wait", running, waiting), func() bool {
		return s.metric(t, "verbatim_sequences_running") == running && s.metric(t, "verbatim_sequences_waiting") == waiting
	})
}

// ok returns the JSON of a 200.
func (r *response) ok(t testing.TB) document {
	t.Helper()
	return r.expect(t, http.StatusOK)
}

// expect returns the JSON of a response that must have a status.
func (r *response) expect(t testing.TB, status int) document {
	t.Helper()
	if kind := r.Header.Get("Content-Type"); r.Status != status || !strings.HasPrefix(kind, "application/json") {
		t.Fatalf("got %d (%s), want %d with JSON: %.600s", r.Status, kind, status, r.Body)
	}
	return parseJSON(t, r.Body)
}

// refusal returns what is inside OpenAI's error object, in a response that must have a status.
func (r *response) refusal(t testing.TB, status int) document {
	t.Helper()
	fault := r.expect(t, status).at("error")
	if fault.text("message") == "" || fault.text("type") == "" || !fault.has("param") || !fault.has("code") {
		t.Fatalf("not OpenAI's error object: %.600s", r.Body)
	}
	return fault
}

// document is a JSON value, read by paths such as choices.0.message. What is absent, null or of another type
// reads as zero.
type document struct{ value any }

func parseJSON(t testing.TB, text []byte) document {
	t.Helper()
	d, err := decodeDocument(text)
	must(t, err)
	return d
}

func decodeDocument(text []byte) (d document, err error) {
	if json.Unmarshal(text, &d.value) != nil || !utf8.Valid(text) {
		return d, fmt.Errorf("not JSON in UTF-8: %.600q", text)
	}
	return d, nil
}

func (d document) find(path string) (value any, found bool) {
	value, found = d.value, true
	for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		list, _ := value.([]any)
		fields, _ := value.(object)
		if index, err := strconv.Atoi(step); err == nil && index < len(list) {
			value = list[index]
		} else if value, found = fields[step]; !found {
			break
		}
	}
	return value, found
}

// has reports whether a field is there, even as null.
func (d document) has(path string) bool {
	_, found := d.find(path)
	return found
}

func (d document) at(path string) document {
	value, _ := d.find(path)
	return document{value}
}

func (d document) text(path string) string {
	text, _ := d.at(path).value.(string)
	return text
}

func (d document) number(path string) float64 {
	number, _ := d.at(path).value.(float64)
	return number
}

func (d document) integer(path string) int { return int(d.number(path)) }

func (d document) list(path string) (items []document) {
	values, _ := d.at(path).value.([]any)
	for _, value := range values {
		items = append(items, document{value})
	}
	return items
}

// String is compact JSON with sorted keys.
func (d document) String() string {
	text, _ := json.Marshal(d.value) // it came from JSON
	return string(text)
}

// MarshalJSON lets a part of a reply be sent back in a request.
func (d document) MarshalJSON() ([]byte, error) { return json.Marshal(d.value) }

// equal fails the test, and goes on, unless a value is as wanted.
func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %#v, want %#v", what, got, want)
	}
}

// mentions fails the test, and goes on, unless a text holds all the parts.
func mentions(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %.1000q", part, text)
		}
	}
}
