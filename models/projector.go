package models

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"verbatim/internal/gguf"
	"verbatim/models/internal/hub"
)

var (
	projectorName = regexp.MustCompile(`(?i)mmproj[^/]*\.gguf$`)
	// fillers are what file names have beside the model's own name and quantization.
	fillers = regexp.MustCompile(`-\d+-of-\d+\.gguf$|\.gguf$|mmproj|\b(ggml|model|i1)\b|[^\pL\pN]`)

	preferredProjectors = []string{"F16", "BF16", "Q8_0"}
)

// FindProjector returns the projector with which the model in a file sees, if its folder has one, or else "". The two
// must have the same name but for "mmproj" and the quantization, unless the folder holds only one model.
func FindProjector(model string) string {
	folder := filepath.Dir(model)
	files, _ := fs.Glob(os.DirFS(folder), "[^.]*") // the pattern is valid
	if !slices.ContainsFunc(files, projectorName.MatchString) {
		return ""
	}
	name := filepath.Base(model)
	isOther := func(v variant) bool { return stem(v.parts[0]) != stem(name) }
	for _, file := range projectorsFor(name, files, !slices.ContainsFunc(variants(files), isOther)) {
		if sees(filepath.Join(folder, file)) {
			return filepath.Join(folder, file)
		}
	}
	return ""
}

// FetchProjector is Fetch for the projector with which a model sees. It returns "" if that has none.
func FetchProjector(ctx context.Context, ref string, progress io.Writer) (path string, err error) {
	client, err := hub.FromEnvironment(progress)
	if err != nil {
		return "", err
	}
	return fetchProjector(ctx, client, ref)
}

func fetchProjector(ctx context.Context, client *hub.Client, text string) (string, error) {
	model, err := fetch(ctx, client, text, nil)
	if err != nil {
		return "", err
	}
	ref, _ := parseReference(text) // fetch has read it
	for _, snapshot := range client.Repo(ref.repo).Cached() {
		if name, holds := strings.CutPrefix(model, snapshot.Path("")+string(filepath.Separator)); holds {
			file, err := downloadProjector(ctx, snapshot, name)
			if err != nil {
				return "", fmt.Errorf("model %s: %w", ref.repo, err)
			}
			return file, nil
		}
	}
	return FindProjector(model), nil // they were converted together
}

// downloadProjector prefers one that is already there, and leaves out one that only hears.
func downloadProjector(ctx context.Context, snapshot *hub.Snapshot, model string) (string, error) {
	const enough = 1 << 16
	files := projectorsFor(model, snapshot.Files, true)
	if len(files) == 0 {
		return "", nil
	}
	if i := slices.IndexFunc(files, func(file string) bool { return !incomplete(snapshot.Path(file)) }); i >= 0 {
		if file := snapshot.Path(files[i]); sees(file) {
			return file, nil
		}
		return "", nil
	}
	start, err := snapshot.Start(ctx, files[0], enough)
	if err != nil || !bytes.Contains(start, []byte("clip.vision.")) {
		return "", err
	}
	return snapshot.Download(ctx, files[0])
}

func sees(projector string) bool {
	file, err := gguf.Read(projector)
	return err == nil && file.Sees()
}

// projectorsFor returns those among files that have a model's name, the preferred one first. If there is none and the
// files are for this model alone, any will do, as long as they are all one projector.
func projectorsFor(model string, files []string, alone bool) []string {
	all := slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !projectorName.MatchString(file) })
	found := slices.DeleteFunc(slices.Clone(all), func(file string) bool { return stem(file) != stem(model) })
	if len(found) == 0 && alone && !slices.ContainsFunc(all, func(file string) bool { return stem(file) != stem(all[0]) }) {
		found = all
	}
	rank := func(file string) uint {
		return uint(slices.IndexFunc(preferredProjectors, variant{quant: quantOf(file)}.resembles))
	}
	slices.SortFunc(found, func(a, b string) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b)) })
	return found
}

// stem returns what the file names of a model's quantizations and of its projector have in common.
func stem(file string) string {
	name := quantName.ReplaceAllString("/"+path.Base(file), "-")
	return fillers.ReplaceAllString(strings.ToLower(name), "")
}
