package catalog

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"verbatim/internal/config"
	"verbatim/internal/gguf"
	"verbatim/models"
)

// candidate is a model in a folder. Its settings have the name that it gets unless another wants that too.
type candidate struct {
	settings config.Model
	longName string
	refusal  error
}

// scan brings the offer up to date, unless it has just been. It only reads.
func (c *Catalog) scan() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Now().Before(c.nextScan) {
		return nil
	}
	began := time.Now()
	w := walker{defaults: c.command.Defaults, visited: map[string]bool{}}
	var failure error
	for _, folder := range c.command.Folders {
		if err := w.walk(folder, ""); err != nil {
			failure = fmt.Errorf("--models-dir: %w", err)
		}
	}
	rest := restFactor * time.Since(began)
	c.offer(w.candidates)
	c.nextScan = time.Now().Add(rest)
	return failure
}

// offer names the candidates, and puts them after the named models.
func (c *Catalog) offer(candidates []candidate) {
	candidates = slices.DeleteFunc(candidates, func(found candidate) bool {
		named := byName(c.named, found.settings.Name)
		return named != nil && sameFile(named.Settings.Path, found.settings.Path)
	})
	wanted := map[string]int{}
	for _, found := range candidates {
		wanted[fold(found.settings.Name)]++
	}
	offered, known := slices.Clone(c.named), map[string]*Entry{}
	taken := func(name string) bool {
		return slices.ContainsFunc(offered, func(e *Entry) bool { return e.Settings.Name == name })
	}
	for _, found := range candidates {
		settings := found.settings
		if wanted[fold(settings.Name)] > 1 || byName(c.named, settings.Name) != nil {
			settings.Name = found.longName
		}
		for base, number := settings.Name, 2; taken(settings.Name); number++ { // two folders may be laid out alike
			settings.Name = fmt.Sprintf("%s-%d", base, number)
		}
		entry := c.newEntry(settings, found.longName, found.refusal)
		if earlier := c.found[entry.Key]; earlier != nil {
			entry = earlier
		}
		known[entry.Key] = entry
		if !errors.Is(entry.Header().Fault, models.ErrNotAModel) {
			offered = append(offered, entry)
		}
	}
	c.found = known
	c.offered.Store(&offered)
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// walker follows links, since stores are often spread over disks by them.
type walker struct {
	defaults   config.Model
	visited    map[string]bool
	candidates []candidate
}

// walk adds what a folder holds at any depth, in the order of names. Prefix is its path below the top.
func (w *walker) walk(folder, prefix string) error {
	resolved, err := filepath.EvalSymlinks(folder)
	if err != nil || w.visited[resolved] {
		return err
	}
	w.visited[resolved] = true
	files, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	isStore := isOllamaStore(folder)
	if isStore {
		w.candidates = append(w.candidates, ollamaModels(folder, w.defaults)...)
	}
	hasProjector := slices.ContainsFunc(files, func(file os.DirEntry) bool { return strings.Contains(strings.ToLower(file.Name()), "mmproj") })
	for _, file := range files {
		name := file.Name()
		full := filepath.Join(folder, name)
		switch {
		case strings.HasPrefix(name, "."), isStore && (name == "blobs" || name == "manifests"):
		case isFolder(full):
			_ = w.walk(full, path.Join(prefix, name)) // such as lost+found, which only root may read
		case strings.EqualFold(filepath.Ext(name), ".gguf") && gguf.Parts(name)[0] == name:
			settings := w.defaults
			settings.Path = full
			if hasProjector {
				settings.Projector.Found = models.FindProjector(full)
			}
			settings.Name = config.NameOf(name)
			w.candidates = append(w.candidates, candidate{settings: settings, longName: path.Join(prefix, settings.Name)})
		}
	}
	return nil
}

func isFolder(path string) bool {
	stat, err := os.Stat(path)
	return err == nil && stat.IsDir()
}
