package hub

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// gitHash matches the SHA-1 of a commit or a small file, and the SHA-256 of a large one.
var gitHash = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// Repo is one model's repository and its place in the cache.
type Repo struct {
	client *Client
	id     string
	folder string // its name in the cache
	own    string // holds what huggingface_hub does not know: lists of files, and conversions
}

// Repo returns the repository with a valid id of the form owner/name.
func (c *Client) Repo(id string) *Repo {
	r := &Repo{client: c, id: id, folder: "models--" + strings.ReplaceAll(id, "/", "--")}
	if _, err := os.Stat(r.path()); err != nil { // the hub ignores case
		entries, _ := os.ReadDir(c.Cache)
		for _, entry := range entries {
			if strings.EqualFold(entry.Name(), r.folder) {
				r.folder = entry.Name()
			}
		}
	}
	r.own = filepath.Join(filepath.Dir(c.Cache), "verbatim")
	if os.MkdirAll(r.own, 0o777) != nil { // the cache is a volume in a read-only parent
		r.own = filepath.Join(c.Cache, ".verbatim")
	}
	return r
}

func (r *Repo) path(elements ...string) string {
	return filepath.Join(r.client.Cache, r.folder, filepath.Join(elements...))
}

func (r *Repo) listings() string { return filepath.Join(r.own, "listings", r.folder) }

// Snapshot is a repository at one commit.
type Snapshot struct {
	// Files are slash-separated names that stay inside the cache.
	Files []string
	// Listed says that Files is the hub's list, rather than what happens to be in the cache.
	Listed bool

	repo   *Repo
	commit string
}

// Cached returns the commits that have been the main branch here, the latest first, without a request.
func (r *Repo) Cached() []*Snapshot {
	main, _ := os.ReadFile(r.path("refs", "main"))
	commits := []string{strings.TrimSpace(string(main))}
	entries, _ := os.ReadDir(r.listings())
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return modified(b).Compare(modified(a)) })
	for _, entry := range entries {
		if entry.Name() != commits[0] {
			commits = append(commits, entry.Name())
		}
	}
	var snapshots []*Snapshot
	for _, commit := range commits {
		if gitHash.MatchString(commit) {
			snapshots = append(snapshots, r.cachedSnapshot(commit))
		}
	}
	return snapshots
}

func modified(entry fs.DirEntry) time.Time {
	if info, err := entry.Info(); err == nil {
		return info.ModTime()
	}
	return time.Time{}
}

func (r *Repo) cachedSnapshot(commit string) *Snapshot {
	s := &Snapshot{repo: r, commit: commit}
	if listing, err := os.ReadFile(filepath.Join(r.listings(), commit)); err == nil {
		s.Files = strings.Split(string(listing), "\n")
		s.Listed = true
		return s
	}
	_ = fs.WalkDir(os.DirFS(s.Path("")), ".", func(name string, _ fs.DirEntry, _ error) error {
		if s.Holds(name) {
			s.Files = append(s.Files, name)
		}
		return nil
	})
	return s
}

// Latest asks the hub for the main branch.
func (r *Repo) Latest(ctx context.Context) (*Snapshot, error) {
	var body []byte
	err := r.client.retry(ctx, func() error {
		response, err := r.client.request(ctx, http.MethodGet, "api/models/"+r.id+"/revision/main", "")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err = io.ReadAll(io.LimitReader(response.Body, 64<<20))
		return err
	})
	if err != nil {
		return nil, err
	}
	var reply struct {
		SHA      string
		Siblings []struct{ Rfilename string }
	}
	if json.Unmarshal(body, &reply) != nil || !gitHash.MatchString(reply.SHA) {
		return nil, fmt.Errorf("%w: %s sent no list of files", ErrUnavailable, r.client.Endpoint.Host)
	}
	s := &Snapshot{repo: r, commit: reply.SHA, Listed: true}
	for _, sibling := range reply.Siblings {
		if safeName(sibling.Rfilename) {
			s.Files = append(s.Files, sibling.Rfilename)
		}
	}
	if err := writeText(filepath.Join(r.listings(), s.commit), strings.Join(s.Files, "\n")); err != nil {
		return nil, err
	}
	return s, nil
}

// safeName reports whether a name stays inside its folder on every system, and prints on one line.
func safeName(name string) bool {
	return fs.ValidPath(name) && filepath.IsLocal(name) &&
		!strings.ContainsFunc(name, func(c rune) bool { return c < ' ' || c == '\\' })
}

// Path returns where a file is, or will be, in the cache.
func (s *Snapshot) Path(name string) string {
	return s.repo.path("snapshots", s.commit, filepath.FromSlash(name))
}

// Holds reports whether a file is in the cache.
func (s *Snapshot) Holds(name string) bool {
	info, err := os.Stat(s.Path(name))
	return err == nil && info.Mode().IsRegular()
}

// Derived returns the folder, beside the hub's cache, for files of some kind made from this snapshot.
func (s *Snapshot) Derived(kind string) string {
	return filepath.Join(s.repo.own, kind, s.repo.folder, s.commit)
}
