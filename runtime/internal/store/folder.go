package store

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// abandoned is the age at which a partly written file is taken to have lost its writer.
const abandoned = time.Minute

// ourFile matches the only files that are ever deleted: the start of a key's hash, a random name, and an ending.
var ourFile = regexp.MustCompile(`^[0-9a-f]{16}-[A-Z2-7]{26}\.kv(\.part)?$`)

// folder holds cache files, possibly of other models and servers too. A file's time is that of its last use.
type folder struct {
	path string
	keys []key // under which files are read; the first is that of new ones
}

type key = [sha256.Size]byte

func newFolder(config Config) folder {
	f := folder{path: config.Dir, keys: []key{sha256.Sum256([]byte(config.Key))}}
	if config.FormerKey != "" {
		f.keys = append(f.keys, sha256.Sum256([]byte(config.FormerKey)))
	}
	return f
}

func openFolder(config Config) (folder, error) {
	f := newFolder(config)
	if err := os.MkdirAll(f.path, 0o700); err != nil {
		return f, fmt.Errorf("the cache folder cannot be made: %w", err)
	}
	probe, err := f.create()
	if errors.Is(err, fs.ErrPermission) {
		return f, fmt.Errorf("the cache folder cannot be written to: %w", err)
	}
	if err == nil { // any other fault, such as a full disk, only costs misses
		_ = probe.Close()
		_ = os.Remove(probe.Name())
	}
	return f, nil
}

// HasFiles reports whether the folder holds prompts under the keys.
func (c Config) HasFiles() bool {
	f := newFolder(c)
	return slices.ContainsFunc(f.list(), func(file fs.FileInfo) bool { return f.keyOf(file.Name()) != nil })
}

func namePrefix(k key) string { return hex.EncodeToString(k[:8]) + "-" }

// keyOf returns the key that a file's name shows, or nil if that is another's.
func (f folder) keyOf(name string) *key {
	for _, k := range f.keys {
		if strings.HasPrefix(name, namePrefix(k)) {
			return &k
		}
	}
	return nil
}

func (f folder) create() (*os.File, error) {
	if err := os.MkdirAll(f.path, 0o700); err != nil { // it may be deleted at any time
		return nil, err
	}
	path := filepath.Join(f.path, namePrefix(f.keys[0])+rand.Text()+".kv.part")
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

// list returns the cache files, least recently used first.
func (f folder) list() (files []fs.FileInfo) {
	entries, _ := os.ReadDir(f.path) // an unreadable folder is an empty cache
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && ourFile.MatchString(entry.Name()) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	return files
}

// shrink deletes abandoned files, and the least recently used until the rest fit a limit.
func (f folder) shrink(limit int64) (kept map[string]bool, total int64) {
	kept = map[string]bool{}
	files := f.list()
	for _, file := range files {
		total += file.Size()
	}
	for _, file := range files {
		path := filepath.Join(f.path, file.Name())
		isAbandoned := strings.HasSuffix(path, ".part") && time.Since(file.ModTime()) > abandoned
		if (total > limit || isAbandoned) && os.Remove(path) == nil {
			total -= file.Size()
		} else {
			kept[path] = true
		}
	}
	return kept, total
}

// index returns entries for the most recently used files of this key, least recent first. It deletes damaged
// files, and leaves those of another format version alone.
func (f folder) index(limit int) (entries []*Entry) {
	for _, file := range slices.Backward(f.list()) {
		path := filepath.Join(f.path, file.Name())
		if len(entries) == limit || f.keyOf(file.Name()) == nil || !strings.HasSuffix(path, ".kv") {
			continue
		}
		snapshot, err := f.open(path, false)
		if err == nil {
			entries = append(entries, &Entry{Prefix: snapshot.Prefix, file: path})
		} else if errors.Is(err, errDamaged) {
			_ = os.Remove(path)
		}
	}
	slices.Reverse(entries)
	return entries
}

// write makes a file appear whole or not at all. It does not sync: the checksums catch what a power cut leaves.
func (f folder) write(snapshot *Snapshot, yield func()) (path string, err error) {
	file, err := f.create()
	if err != nil {
		return "", err
	}
	path = strings.TrimSuffix(file.Name(), ".part")
	err = errors.Join(encode(file, f.keys[0], snapshot, yield), file.Close())
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return path, err
}

// read returns the snapshot in a file that was indexed as holding prefix.
func (f folder) read(path string, prefix *Prefix) (*Snapshot, error) {
	snapshot, err := f.open(path, true)
	if err != nil {
		return nil, err
	}
	if !slices.Equal(snapshot.Tokens, prefix.Tokens) {
		return nil, fmt.Errorf("%s: %w", path, errDamaged)
	}
	_ = os.Chtimes(path, time.Time{}, time.Now()) // only the order of eviction depends on it
	return snapshot, nil
}

func (f folder) open(path string, withStates bool) (*Snapshot, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	snapshot, err := decode(file, info.Size(), *f.keyOf(info.Name()), withStates)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return snapshot, nil
}
