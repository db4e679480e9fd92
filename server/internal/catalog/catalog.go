// Package catalog knows which models a server offers, and under which names. A request's name is only ever compared
// with those: it never becomes a path or a download.
package catalog

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/text/unicode/norm"

	"verbatim/internal/chat"
	"verbatim/internal/config"
	"verbatim/internal/serving"
)

// restFactor keeps scans of the folders to a twentieth of the time, however many requests call for one.
const restFactor = 20

// Catalog is safe for concurrent use.
type Catalog struct {
	command *config.Command
	named   []*Entry                 // those that are not from folders
	offered atomic.Pointer[[]*Entry] // as of the last scan

	mu       sync.Mutex // held during a scan
	nextScan time.Time
	found    map[string]*Entry // by key, so that headers are read once
}

// Fetch returns the paths of a model that is named on the hub, and of its projector if it has one and wants it.
type Fetch func(context.Context, config.Model) (model, projector string, err error)

// New downloads what the command names on the hub, and scans its folders.
func New(ctx context.Context, command *config.Command, fetch Fetch) (*Catalog, error) {
	c := &Catalog{command: command}
	if err := fetchDrafts(ctx, command, fetch); err != nil {
		return nil, err
	}
	for _, settings := range command.Models {
		if err := c.addNamed(ctx, settings, fetch); err != nil {
			return nil, err
		}
	}
	if err := c.scan(); err != nil {
		return nil, err
	}
	return c, c.check()
}

// fetchDrafts fills in the paths of the draft models that the command names on the hub.
func fetchDrafts(ctx context.Context, command *config.Command, fetch Fetch) (err error) {
	all := []*config.Model{&command.Defaults}
	for i := range command.Models {
		all = append(all, &command.Models[i])
	}
	for i := range command.Presets {
		all = append(all, &command.Presets[i].Settings)
	}
	paths := map[string]string{}
	for _, settings := range all {
		if settings.DraftHub == "" {
			continue
		}
		draft := *settings
		draft.Hub = settings.DraftHub
		draft.Projector.Off = true
		if paths[draft.Hub] == "" {
			if paths[draft.Hub], _, err = fetch(ctx, draft); err != nil {
				return fmt.Errorf("--hf-draft: %w", err)
			}
		}
		settings.DraftPath = paths[draft.Hub]
	}
	return nil
}

func (c *Catalog) addNamed(ctx context.Context, settings config.Model, fetch Fetch) (err error) {
	if settings.Hub != "" {
		if settings.Path, settings.Projector.Found, err = fetch(ctx, settings); err != nil {
			return err
		}
	}
	settings.Name = cmp.Or(settings.Name, config.NameOf(settings.Path))
	entry := c.newEntry(settings, settings.Hub, nil)
	switch twin := byName(c.named, entry.Settings.Name); {
	case twin == nil || fold(twin.Settings.Name) != fold(entry.Settings.Name):
		c.named = append(c.named, entry)
	case twin.Key != entry.Key:
		return fmt.Errorf("%s and %s are both named %s; an --alias for each model tells them apart", twin.Settings.Path, settings.Path, entry.Settings.Name)
	}
	return nil
}

// newEntry applies the model's preset, if it has one. What came with the model, and not from flags, stays.
func (c *Catalog) newEntry(settings config.Model, otherName string, refusal error) *Entry {
	for _, preset := range c.command.Presets {
		if isCalled(settings.Name, otherName, preset.Name) {
			own := preset.Settings
			own.Name = cmp.Or(own.Name, settings.Name)
			own.Path = settings.Path
			own.Projector.Found = settings.Projector.Found
			own.Adapters = slices.Concat(settings.Adapters[min(len(settings.Adapters), len(c.command.Defaults.Adapters)):], own.Adapters)
			own.System = settings.System
			own.Stop = settings.Stop
			own.Sampling = settings.Sampling
			if own.Name != settings.Name {
				otherName = preset.Name
			}
			settings = own
			break
		}
	}
	key, _ := json.Marshal(settings) // it holds only what flags and JSON can say
	return &Entry{Key: fmt.Sprintf("%x", sha256.Sum256(fmt.Append(key, refusal))), Settings: settings, otherName: otherName, refusal: refusal}
}

// check finds the slips that would otherwise show only at some later request. A model that is there but unfit
// fails only its own requests, unless all are.
func (c *Catalog) check() error {
	entries := c.Known()
	if len(entries) == 0 {
		return fmt.Errorf("--models-dir: there is no GGUF model in %s", strings.Join(c.command.Folders, " or "))
	}
	for _, entry := range c.named {
		if fault := entry.Header().Fault; errors.Is(fault, fs.ErrNotExist) {
			return fault
		}
	}
	if !slices.ContainsFunc(entries, func(e *Entry) bool { return e.Header().Fault == nil }) {
		return entries[0].Header().Fault
	}
	for _, preset := range c.command.Presets {
		if byName(entries, preset.Name) == nil {
			return fmt.Errorf("--models-preset: [%s] has no model or hf line, and is none of the models: %s", preset.Name, namesOf(entries))
		}
	}
	if name := c.command.DefaultModel; name != "" && byName(entries, name) == nil {
		return fmt.Errorf("--default-model: %q is none of the models: %s", name, namesOf(entries))
	}
	return nil
}

// Known returns the models as of the last look at the folders.
func (c *Catalog) Known() []*Entry { return *c.offered.Load() }

// List looks at the folders again, and returns the models: those that were named first, in their order.
func (c *Catalog) List() []*Entry {
	if len(c.command.Folders) > 0 {
		_ = c.scan() // a folder that has gone holds no models
	}
	return c.Known()
}

// Find returns the model that takes a request's name.
func (c *Catalog) Find(name string, need serving.Need) (*Entry, error) {
	entries := c.Known()
	if entry := byName(entries, name); entry != nil {
		return entry, nil
	}
	unnamed := strings.TrimSpace(name) == ""
	if !unnamed || len(entries) == 0 {
		entries = c.List()
	}
	fits := func(e *Entry) bool { return e != nil && need.MetBy(e.Header().Info) }
	fallback := byName(entries, c.command.DefaultModel)
	switch entry := byName(entries, name); {
	case entry != nil:
		return entry, nil
	case len(entries) == 1:
		return entries[0], nil
	case fits(fallback):
		return fallback, nil
	case unnamed && len(entries) > 0: // if none is of the right kind, the first says so
		return entries[max(0, slices.IndexFunc(entries, fits))], nil
	}
	message := fmt.Sprintf("model %.200q not found; this server has: %s", name, namesOf(entries))
	return nil, &chat.Error{Kind: chat.NoSuchModel, Field: "model", Message: message}
}

// fold returns the form in which names are compared. Files from a Mac have their accents decomposed.
func fold(name string) string {
	name = strings.TrimSuffix(strings.ToLower(norm.NFC.String(strings.TrimSpace(name))), ":latest")
	return strings.TrimSuffix(name, ".gguf")
}

func isCalled(name, otherName, given string) bool {
	return fold(given) != "" && (fold(given) == fold(name) || fold(given) == fold(otherName))
}

// byName returns the entry that a name fits best, or nil. Two files of a folder may differ only in case.
func byName(entries []*Entry, name string) *Entry {
	folded := fold(name)
	if folded == "" {
		return nil
	}
	for _, matches := range []func(*Entry) bool{
		func(e *Entry) bool { return e.Settings.Name == strings.TrimSuffix(name, ":latest") },
		func(e *Entry) bool { return fold(e.Settings.Name) == folded },
		func(e *Entry) bool { return fold(e.otherName) == folded },
	} {
		if i := slices.IndexFunc(entries, matches); i >= 0 {
			return entries[i]
		}
	}
	return nil
}

func namesOf(entries []*Entry) string {
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Settings.Name
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}
