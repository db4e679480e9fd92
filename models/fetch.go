package models

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"verbatim/internal/gguf"
	"verbatim/models/internal/convert"
	"verbatim/models/internal/hub"
)

// ErrUnavailable is wrapped by the errors of Fetch that come of the hub refusing, being unreachable, or
// being ruled out by HF_HUB_OFFLINE.
var ErrUnavailable = hub.ErrUnavailable

// Fetch returns the path of the GGUF file for a Hugging Face model, named as owner/repo[:quant]. It
// downloads into the standard hub cache, and converts a repository that has only safetensors. A cached
// model needs no request. Several processes may fetch at once, and a cancelled download resumes at the
// next call. Progress, which may be nil, gets a bar if it is a terminal and plain lines otherwise.
func Fetch(ctx context.Context, ref string, progress io.Writer) (path string, err error) {
	return FetchIf(ctx, ref, progress, nil)
}

// FetchIf is Fetch, but before it downloads a GGUF model it reads the architecture from the file's first bytes, and
// gives up with any error that usable returns for that.
func FetchIf(ctx context.Context, ref string, progress io.Writer, usable func(architecture string) error) (path string, err error) {
	client, err := hub.FromEnvironment(progress)
	if err != nil {
		return "", err
	}
	return fetch(ctx, client, ref, usable)
}

func fetch(ctx context.Context, client *hub.Client, text string, usable func(string) error) (string, error) {
	ref, err := parseReference(text)
	if err != nil {
		return "", err
	}
	file, err := fetcher{ref, client.Progress, usable}.fetch(ctx, client.Repo(ref.repo))
	if err != nil {
		return "", fmt.Errorf("model %s: %w", ref.repo, err)
	}
	return file, nil
}

type fetcher struct {
	reference
	progress io.Writer
	usable   func(architecture string) error // may be nil
}

func (f fetcher) fetch(ctx context.Context, repo *hub.Repo) (string, error) {
	cached := repo.Cached()
	for _, snapshot := range cached {
		if file, ok := f.findCached(snapshot); ok {
			return file, nil
		}
	}
	snapshot, err := repo.Latest(ctx)
	if errors.Is(err, ErrUnavailable) && len(cached) > 0 && convertible(cached[0]) {
		return f.convert(ctx, cached[0]) // the cache may hold all that it takes
	}
	if err != nil {
		return "", err
	}
	if convertible(snapshot) {
		return f.convert(ctx, snapshot)
	}
	return f.download(ctx, snapshot)
}

func convertible(snapshot *hub.Snapshot) bool {
	return len(variants(snapshot.Files)) == 0 && convert.HasWeights(snapshot.Files)
}

// convertedFolder keeps apart a conversion made without the hub's list of files. That one may have missed
// a template or a setting, so it serves only while the hub is unavailable.
func convertedFolder(snapshot *hub.Snapshot) string {
	folder := snapshot.Derived(fmt.Sprintf("converted-v%d", convert.Version))
	if !snapshot.Listed {
		return filepath.Join(folder, "offline")
	}
	return folder
}

func (f fetcher) findCached(snapshot *hub.Snapshot) (string, bool) {
	if file, ok := f.findIn(snapshot.Path(""), snapshot.Files); ok || !snapshot.Listed {
		return file, ok
	}
	return f.findConverted(snapshot)
}

func (f fetcher) findConverted(snapshot *hub.Snapshot) (string, bool) {
	folder := convertedFolder(snapshot)
	files, _ := fs.Glob(os.DirFS(folder), "*.gguf")
	return f.findIn(folder, files)
}

// findIn returns the wanted model among files, if the folder has all of it.
func (f fetcher) findIn(folder string, files []string) (string, bool) {
	parts, err := choose(variants(files), f.want)
	if err != nil || slices.ContainsFunc(parts, func(part string) bool { return incomplete(filepath.Join(folder, part)) }) {
		return "", false
	}
	return filepath.Join(folder, parts[0]), true
}

func incomplete(file string) bool {
	if stat, err := os.Stat(file); err != nil || stat.Size() == 0 {
		return true
	}
	_, err := gguf.Read(file)
	return errors.Is(err, gguf.ErrCut)
}

func (f fetcher) download(ctx context.Context, snapshot *hub.Snapshot) (string, error) {
	all := variants(snapshot.Files)
	if len(all) == 0 {
		return "", errors.New("the repository has neither a GGUF model nor model.safetensors")
	}
	parts, err := choose(all, f.want)
	if err != nil {
		return "", err
	}
	for _, part := range parts {
		if !slices.Contains(snapshot.Files, part) {
			return "", fmt.Errorf("the repository lacks the part %q", part)
		}
	}
	if err := f.checkArchitecture(ctx, snapshot, parts[0]); err != nil {
		return "", err
	}
	for _, part := range parts {
		if _, err := snapshot.Download(ctx, part); err != nil {
			return "", err
		}
	}
	return snapshot.Path(parts[0]), nil
}

func (f fetcher) checkArchitecture(ctx context.Context, snapshot *hub.Snapshot, file string) error {
	const enough = 1 << 20
	if f.usable == nil {
		return nil
	}
	start, err := snapshot.Start(ctx, file, enough)
	if err != nil {
		return err
	}
	if architecture := gguf.ReadArchitecture(bytes.NewReader(start)); architecture != "" {
		return f.usable(architecture)
	}
	return nil
}

func (f fetcher) convert(ctx context.Context, snapshot *hub.Snapshot) (string, error) {
	name := path.Base(f.repo)
	plan, err := convert.NewPlan(name, convert.Source{Files: snapshot.Files, Get: func(file string) (string, error) {
		if snapshot.Holds(file) {
			return snapshot.Path(file), nil
		}
		return snapshot.Download(ctx, file)
	}})
	if err != nil {
		return "", err
	}
	name += "-" + plan.Quant + ".gguf"
	if _, err := choose([]variant{{[]string{name}, plan.Quant}}, f.want); err != nil {
		return "", fmt.Errorf("the repository has only safetensors, so %w", err)
	}
	file := filepath.Join(convertedFolder(snapshot), name)
	unlock, err := hub.Lock(ctx, filepath.Join(convertedFolder(snapshot), "lock"), f.progress)
	if err != nil {
		return "", err
	}
	defer unlock()
	if done, ok := f.findConverted(snapshot); ok { // by the process that held the lock
		return done, nil
	}
	return file, f.writeConverted(ctx, plan, file)
}

// writeConverted writes any projector first, so that a model's file shows that the conversion is whole.
func (f fetcher) writeConverted(ctx context.Context, plan *convert.Plan, file string) error {
	if plan.Projector != nil {
		projector := filepath.Join(filepath.Dir(file), "mmproj-"+filepath.Base(file))
		if err := f.writePlanned(ctx, plan.Projector, projector, func(string) error { return nil }); err != nil {
			return err
		}
	}
	return f.writePlanned(ctx, plan, file, func(written string) error {
		_, err := Inspect(written)
		return err
	})
}

func (f fetcher) writePlanned(ctx context.Context, plan *convert.Plan, file string, check func(written string) error) error {
	size, err := plan.FetchWeights()
	if err != nil {
		return err
	}
	meter := hub.NewMeter(f.progress, "Converting to "+filepath.Base(file), size)
	defer meter.Close()
	// Under the lock one temporary name will do, and it reclaims what a killed conversion left.
	return hub.WriteAtomically(file, file+".incomplete", func(out *os.File) error {
		if err := plan.Write(ctx, out, meter.Set); err != nil {
			return err
		}
		return check(out.Name())
	})
}
