package models

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"verbatim/models/internal/hub"
)

const mockRepo = "owner/repo"

type files = map[string][]byte

// mockHub serves one repository as the real hub does: small files itself, and weights by a redirect to storage.
type mockHub struct {
	client *hub.Client
	files  files
	commit string
	// api and storage, where set, may answer a request in the mock's place.
	api, storage func(w http.ResponseWriter, r *http.Request) bool

	mutex sync.Mutex
	log   []string
}

func newMockHub(t *testing.T, content files) *mockHub {
	m := &mockHub{files: content, commit: strings.Repeat("a", 40)}
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.record("storage", r)
		if m.storage == nil || !m.storage(w, r) {
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(m.files[r.URL.Path[1:]]))
		}
	}))
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.record("api", r)
		if m.api == nil || !m.api(w, r) {
			m.serve(w, r, storage.URL)
		}
	}))
	t.Cleanup(storage.Close)
	t.Cleanup(api.Close)
	endpoint, _ := url.Parse(api.URL)
	m.client = &hub.Client{Endpoint: endpoint, Cache: filepath.Join(t.TempDir(), "hub"),
		Stall: time.Minute, Backoff: time.Millisecond, Progress: m}
	return m
}

func (m *mockHub) serve(w http.ResponseWriter, r *http.Request, storage string) {
	if r.URL.Path == "/api/models/"+mockRepo+"/revision/main" {
		var siblings []fields
		for name := range m.files {
			siblings = append(siblings, fields{"rfilename": name})
		}
		_ = json.NewEncoder(w).Encode(fields{"sha": m.commit, "siblings": siblings})
		return
	}
	name := strings.TrimPrefix(r.URL.Path, "/"+mockRepo+"/resolve/"+m.commit+"/")
	switch data, ok := m.files[name]; {
	case !ok:
		http.NotFound(w, r)
	case strings.HasSuffix(name, ".gguf"), strings.HasSuffix(name, ".safetensors"):
		w.Header().Set("X-Linked-Etag", `"`+checksum(data)+`"`)
		w.Header().Set("X-Linked-Size", fmt.Sprint(len(data)))
		http.Redirect(w, r, storage+(&url.URL{Path: "/" + name}).EscapedPath(), http.StatusFound)
	default:
		w.Header().Set("Etag", fmt.Sprintf(`W/"%x"`, sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(data), data))))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}
}

func checksum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func (m *mockHub) record(server string, r *http.Request) {
	fmt.Fprintf(m, "%s %s %s %s %s", server, r.Method, r.URL.Path, r.Header.Get("Range"), r.Header.Get("Authorization"))
}

// Write logs requests and progress alike.
func (m *mockHub) Write(line []byte) (int, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.log = append(m.log, string(line))
	return len(line), nil
}

// count returns how many logged lines have all the words.
func (m *mockHub) count(words ...string) (n int) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, line := range m.log {
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(line, word) }) {
			n++
		}
	}
	return n
}

func (m *mockHub) fetch(t *testing.T, suffix string) (string, error) {
	return fetch(t.Context(), m.client, mockRepo+suffix, nil)
}

func (m *mockHub) mustFetch(t *testing.T, suffix string) string {
	t.Helper()
	path, err := m.fetch(t, suffix)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// mustBeCached checks that a fetch gives the path with no request and no output.
func (m *mockHub) mustBeCached(t *testing.T, suffix, path string) {
	t.Helper()
	before := m.count()
	if got := m.mustFetch(t, suffix); got != path || m.count() != before {
		t.Errorf("got %s after %q, want %s from the cache", got, m.log[before:], path)
	}
}

func (m *mockHub) cachePath(elements ...string) string {
	return filepath.Join(m.client.Cache, "models--owner--repo", filepath.Join(elements...))
}
