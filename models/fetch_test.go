package models

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

const mockFile = "m-Q4_K_M.gguf"

var mockWeights = bytes.Repeat([]byte("0123456789"), 1000)

func newSimpleHub(t *testing.T) *mockHub {
	return newMockHub(t, files{mockFile: mockWeights, "m 1#-Q8_0.gguf": []byte("eight")})
}

func wantContent(t *testing.T, path string, want []byte) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s has %.40q (%d bytes, %v), want %.40q", path, got, len(got), err, want)
	}
}

func TestFetchFillsTheStandardCache(t *testing.T) {
	m := newSimpleHub(t)
	path := m.mustFetch(t, "")
	if want := m.cachePath("snapshots", m.commit, mockFile); path != want {
		t.Errorf("got %s, want %s", path, want)
	}
	if target, _ := os.Readlink(path); target != "../../blobs/"+checksum(mockWeights) {
		t.Errorf("the snapshot links to %q", target)
	}
	wantContent(t, path, mockWeights)
	wantContent(t, m.cachePath("refs", "main"), []byte(m.commit))
	m.mustBeCached(t, "", path)

	m.commit = strings.Repeat("b", 40)
	wantContent(t, m.mustFetch(t, ":q8_0"), []byte("eight"))
	m.mustBeCached(t, ":Q4_K_M", path)
	if got, err := fetch(t.Context(), m.client, "OWNER/Repo", nil); got != path {
		t.Errorf("in another case: got %s, %v", got, err)
	}
}

func TestDefaultDoesNotDependOnEarlierChoices(t *testing.T) {
	m := newSimpleHub(t)
	m.mustFetch(t, ":Q8_0")
	wantContent(t, m.mustFetch(t, ""), mockWeights)
}

func TestFetchUsesWhatOthersCached(t *testing.T) {
	m := newSimpleHub(t)
	path := writeFile(t, m.cachePath("snapshots", m.commit, "sub", "any.gguf"), mockWeights)
	writeFile(t, m.cachePath("refs", "main"), []byte(m.commit))
	m.mustBeCached(t, "", path)
}

func TestFetchGetsAndRepairsEveryPart(t *testing.T) {
	content := files{}
	for i := range 2 {
		content[fmt.Sprintf("Q6_K/m-%05d-of-00002.gguf", i+1)] =
			encodeModel(t, fields{"split.count": uint32(2), "split.no": uint32(i)}, fmt.Sprint(i))
	}
	m := newMockHub(t, content)
	second := mustInspect(t, m.mustFetch(t, ":q6_k")).Files[1]
	if err := os.Truncate(second, 100); err != nil {
		t.Fatal(err)
	}
	mustInspect(t, m.mustFetch(t, ""))
	if n := m.count("storage GET"); n != 3 {
		t.Errorf("%d downloads, want two and one repair", n)
	}
	_, err := newMockHub(t, files{"m-00001-of-00002.gguf": nil}).fetch(t, "")
	wantError(t, err, "lacks", "00002-of-00002")
}

func TestFetchResumes(t *testing.T) {
	for name, c := range map[string]struct {
		partial     []byte
		ignoreRange bool
		downloads   int
	}{
		"sound":        {mockWeights[:4000], false, 1},
		"whole":        {mockWeights, false, 0},
		"damaged":      {make([]byte, 4000), false, 2},
		"too long":     {make([]byte, 20000), false, 1},
		"range unused": {mockWeights[:4000], true, 1},
	} {
		t.Run(name, func(t *testing.T) {
			m := newSimpleHub(t)
			m.storage = func(_ http.ResponseWriter, r *http.Request) bool {
				if c.ignoreRange {
					r.Header.Del("Range")
				}
				return false
			}
			writeFile(t, m.cachePath("blobs", checksum(mockWeights)+".incomplete"), c.partial)
			wantContent(t, m.mustFetch(t, ""), mockWeights)
			if m.count("storage GET") != c.downloads || len(c.partial) == 4000 && m.count("storage", "bytes=4000-") != 1 {
				t.Errorf("requests: %q", m.log)
			}
		})
	}
}

// sendSome sends the next thousand bytes of the weights, as the start of a longer response.
func sendSome(w http.ResponseWriter, r *http.Request) {
	var offset int
	if _, err := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &offset); err == nil {
		w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-9999/10000", offset))
		w.WriteHeader(http.StatusPartialContent)
	}
	_, _ = w.Write(mockWeights[offset : offset+1000])
	w.(http.Flusher).Flush()
}

func TestFetchOutlastsBrokenConnections(t *testing.T) {
	m := newSimpleHub(t)
	m.client.Stall = 300 * time.Millisecond
	m.storage = func(w http.ResponseWriter, r *http.Request) bool {
		switch m.count("storage GET") {
		case 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 3:
			sendSome(w, r)
			<-r.Context().Done()
		default:
			sendSome(w, r)
			panic(http.ErrAbortHandler)
		}
		return true
	}
	wantContent(t, m.mustFetch(t, ""), mockWeights)
}

func TestCancelledFetchKeepsItsBytes(t *testing.T) {
	m := newSimpleHub(t)
	ctx, cancel := context.WithCancel(t.Context())
	m.storage = func(w http.ResponseWriter, r *http.Request) bool {
		if m.count("storage GET") == 1 {
			sendSome(w, r)
		} else {
			cancel()
			<-r.Context().Done() // an answer could reach the client before it sees the cancellation
		}
		return true
	}
	if _, err := fetch(ctx, m.client, mockRepo, nil); !errors.Is(err, context.Canceled) || errors.Is(err, ErrUnavailable) {
		t.Errorf("got %v", err)
	}
	wantContent(t, m.cachePath("blobs", checksum(mockWeights)+".incomplete"), mockWeights[:1000])
}

func TestAnotherPageInTheFilesPlaceKeepsItsBytes(t *testing.T) {
	const page = "<p>Sign in to use this network.</p>"
	for _, c := range []struct {
		page, want string
		isChunked  bool
	}{
		{"", "the file has 10000", false},
		{page, "the file has 10000", false},
		{page, "does not begin with", true},
		{strings.Repeat(page, 200), "does not begin with", true},
	} {
		m := newSimpleHub(t)
		m.storage = func(w http.ResponseWriter, _ *http.Request) bool {
			if c.isChunked {
				w.(http.Flusher).Flush()
			}
			fmt.Fprint(w, c.page)
			return true
		}
		partial := writeFile(t, m.cachePath("blobs", checksum(mockWeights)+".incomplete"), mockWeights[:4000])
		_, err := m.fetch(t, "")
		wantError(t, err, mockFile, c.want)
		wantContent(t, partial, mockWeights[:4000])
	}
}

func TestFetchResumesFromAnAnswerWithNeitherRangeNorLength(t *testing.T) {
	m := newSimpleHub(t)
	m.storage = func(w http.ResponseWriter, _ *http.Request) bool {
		w.(http.Flusher).Flush()
		_, _ = w.Write(mockWeights)
		return true
	}
	writeFile(t, m.cachePath("blobs", checksum(mockWeights)+".incomplete"), mockWeights[:4000])
	wantContent(t, m.mustFetch(t, ""), mockWeights)
	if m.count("storage GET") != 1 {
		t.Errorf("requests: %q", m.log)
	}
}

func TestFetchDiscardsWrongBytes(t *testing.T) {
	m := newSimpleHub(t)
	m.storage = func(w http.ResponseWriter, _ *http.Request) bool {
		_, _ = w.Write(make([]byte, len(mockWeights)))
		return true
	}
	_, err := m.fetch(t, "")
	wantError(t, err, mockFile, "checksum")
	if left, _ := filepath.Glob(m.cachePath("*", "*")); len(left) > 0 || errors.Is(err, ErrUnavailable) {
		t.Errorf("got %v, leaving %q", err, left)
	}
}

func TestUnavailableHub(t *testing.T) {
	for status, requests := range map[int]int{200: 1, 401: 1, 403: 1, 404: 1, 429: 8, 503: 8, 0: 8} {
		m := newSimpleHub(t)
		m.api = func(w http.ResponseWriter, _ *http.Request) bool {
			if status == 0 {
				panic(http.ErrAbortHandler)
			}
			w.WriteHeader(status)
			return true
		}
		_, err := m.fetch(t, "")
		wantError(t, err, mockRepo)
		if !errors.Is(err, ErrUnavailable) || m.count("api") != requests {
			t.Errorf("status %d: got %v after %d requests", status, err, m.count("api"))
		}
	}
}

func TestHubNamesStayInTheCache(t *testing.T) {
	m := newMockHub(t, files{"../../../../up.gguf": nil, "/root.gguf": nil, `..\up.gguf`: nil, "a\n../b.gguf": nil})
	_, err := m.fetch(t, "")
	wantError(t, err, "neither a GGUF")

	m = newSimpleHub(t)
	m.api = func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set("Etag", `"../../up"`)
		w.Header().Set("X-Linked-Size", "1")
		return r.Method == http.MethodHead
	}
	_, err = m.fetch(t, "")
	wantError(t, err, "no valid size and checksum")
	m.commit = "../../up"
	_, err = m.fetch(t, "")
	wantError(t, err, "no list of files")
}

func TestConcurrentFetchesWorkOnce(t *testing.T) {
	for _, m := range []*mockHub{newSimpleHub(t), newMockHub(t, newCheckpoint("llama").files(t))} {
		var group sync.WaitGroup
		for range 4 { // each takes its own file lock, as a process would
			group.Go(func() {
				if _, err := m.fetch(t, ""); err != nil {
					t.Error(err)
				}
			})
		}
		group.Wait()
		if m.count("storage GET") != 1 || m.count("Converting") > 1 {
			t.Errorf("log: %q", m.log)
		}
	}
}

func TestFetchFollowsTheEnvironment(t *testing.T) {
	m, home := newSimpleHub(t), t.TempDir()
	for _, name := range []string{"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME", "HF_TOKEN",
		"HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HUB_OFFLINE"} {
		t.Setenv(name, "")
	}
	t.Setenv("HF_ENDPOINT", m.client.Endpoint.String()+"/")
	writeFile(t, filepath.Join(home, "hf", "token"), []byte("saved\n"))
	for _, c := range []struct{ name, value, folder string }{
		{"HOME", home, ".cache/huggingface/hub"},
		{"XDG_CACHE_HOME", home + "/xdg", "xdg/huggingface/hub"},
		{"HF_HOME", "~/hf", "hf/hub"},
		{"HF_TOKEN", "given", "hf/hub"},
		{"HF_HUB_CACHE", "$HOME/direct", "direct"},
		{"HF_HUB_OFFLINE", "true", "direct"},
	} {
		t.Setenv(c.name, c.value)
		if path, err := Fetch(t.Context(), mockRepo, nil); !strings.HasPrefix(path, filepath.Join(home, c.folder, "models--")) {
			t.Errorf("with %s: got %s, %v", c.name, path, err)
		}
	}
	if m.count("api", "Bearer saved") == 0 || m.count("api", "Bearer given") == 0 || m.count("storage", "Bearer") > 0 {
		t.Errorf("tokens belong to the hub alone: %q", m.log)
	}
	before := m.count()
	if _, err := Fetch(t.Context(), mockRepo+":Q8_0", nil); !errors.Is(err, ErrUnavailable) || m.count() != before {
		t.Errorf("offline: got %v after %q", err, m.log[before:])
	}
}

func TestProgressIsPlainLines(t *testing.T) {
	m := newMockHub(t, files{mockFile: make([]byte, 5<<20)})
	m.mustFetch(t, "")
	if m.count(mockFile, "(5 MB)\n") != 1 || m.count(": 100%\n") != 1 || m.count("%") > 10 || m.count("\r") > 0 {
		t.Errorf("log: %q", m.log)
	}
}

func TestAnUnusableArchitectureIsNotDownloaded(t *testing.T) {
	m := newMockHub(t, files{"m-Q8_0.gguf": append(encodeModel(t, fields{"general.architecture": "future"}, "a"), make([]byte, 3<<20)...)})
	_, err := fetch(t.Context(), m.client, mockRepo, func(architecture string) error { return errors.New("no " + architecture) })
	wantError(t, err, "no future")
	if blobs, _ := os.ReadDir(m.cachePath("blobs")); m.count("storage GET") != 1 || m.count("storage GET", "bytes=0-1048575") != 1 || len(blobs) > 0 {
		t.Errorf("the cache has %v, after %q", blobs, m.log)
	}
	if _, err := fetch(t.Context(), m.client, mockRepo, func(string) error { return nil }); err != nil {
		t.Error(err)
	}
}

func TestTheFirstRequestHasARange(t *testing.T) {
	m := newMockHub(t, files{"m-Q8_0.gguf": encodeModel(t, nil, "a")})
	m.storage = func(w http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Range") == "" {
			http.Error(w, "too large", http.StatusBadRequest)
		}
		return r.Header.Get("Range") == ""
	}
	m.mustFetch(t, "")
}

func TestARateLimitIsWaitedOut(t *testing.T) {
	m := newMockHub(t, files{"m-Q8_0.gguf": encodeModel(t, nil, "a")})
	m.api = func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("RateLimit", `"api";r=0;t=240`)
		w.WriteHeader(http.StatusTooManyRequests)
		return true
	}
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		for m.count("Trying again in 4m0s") == 0 && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		cancel()
	}()
	defer cancel()
	if _, err := fetch(ctx, m.client, mockRepo, nil); !errors.Is(err, context.Canceled) || m.count("api GET") != 1 {
		t.Errorf("got %v after %q", err, m.log)
	}
}
