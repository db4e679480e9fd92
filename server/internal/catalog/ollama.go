package catalog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"verbatim/internal/config"
	"verbatim/models"
)

// Ollama's store has a manifest for each model at manifests/HOST/NAMESPACE/NAME/TAG. It lists layers, whose
// contents are the files blobs/sha256-DIGEST.

var digestForm = regexp.MustCompile(`^sha256[:-]([0-9a-fA-F]{64})$`)

type manifest struct {
	Layers []struct{ MediaType, Digest string }
}

func isOllamaStore(folder string) bool {
	return isFolder(filepath.Join(folder, "manifests")) && isFolder(filepath.Join(folder, "blobs"))
}

// ollamaModels leaves out what has no GGUF weights, such as the models of Ollama's cloud.
func ollamaModels(store string, defaults config.Model) (found []candidate) {
	manifests := os.DirFS(filepath.Join(store, "manifests"))
	files, _ := fs.Glob(manifests, "*/*/*/[^.]*") // the pattern is valid
	for _, file := range files {
		var m manifest
		if text, err := fs.ReadFile(manifests, file); err != nil || json.Unmarshal(text, &m) != nil {
			continue
		}
		at := strings.LastIndex(file, "/")
		model := candidate{settings: defaults, longName: strings.TrimSuffix(file[:at]+":"+file[at+1:], ":latest")}
		model.settings.Name = strings.TrimPrefix(strings.TrimPrefix(model.longName, "registry.ollama.ai/"), "library/")
		for _, layer := range m.Layers {
			if digest := digestForm.FindStringSubmatch(layer.Digest); digest != nil {
				kind := strings.TrimPrefix(layer.MediaType, "application/vnd.ollama.image.")
				blob := filepath.Join(store, "blobs", "sha256-"+digest[1])
				model.refusal = cmp.Or(model.refusal, applyLayer(&model.settings, kind, blob))
			}
		}
		if model.settings.Path != "" {
			found = append(found, model)
		}
	}
	return found
}

// applyLayer refuses the layers without which the model would answer otherwise than its maker meant. The
// template's layer is not among them: the GGUF file has the original that it was translated from.
func applyLayer(settings *config.Model, kind, blob string) error {
	switch kind {
	case "model":
		settings.Path = blob
	case "adapter":
		settings.Adapters = append(slices.Clip(settings.Adapters), config.Adapter{Path: blob, Scale: 1})
	case "projector":
		settings.Projector.Found = blob
	case "messages":
		return errors.New("its Modelfile has MESSAGE lines, which this server cannot apply")
	case "system":
		text, err := os.ReadFile(blob)
		settings.System = string(text)
		return err
	case "params":
		return applyParameters(settings, blob)
	}
	return nil
}

func applyParameters(settings *config.Model, blob string) error {
	var parameters struct {
		Temperature   *float32 `json:"temperature"`
		TopP          *float32 `json:"top_p"`
		MinP          *float32 `json:"min_p"`
		TopK          *int     `json:"top_k"`
		RepeatPenalty *float32 `json:"repeat_penalty"`
		RepeatLastN   *int     `json:"repeat_last_n"`
		Stop          []string `json:"stop"`
	}
	text, err := os.ReadFile(blob)
	if err == nil {
		err = json.Unmarshal(text, &parameters)
	}
	if err != nil {
		return fmt.Errorf("its parameters cannot be read: %w", err)
	}
	settings.Stop = parameters.Stop
	settings.Sampling = models.Sampling{
		Temperature: parameters.Temperature, TopP: parameters.TopP, MinP: parameters.MinP, TopK: parameters.TopK,
		RepeatPenalty: parameters.RepeatPenalty, RepeatLastN: parameters.RepeatLastN,
	}
	return nil
}
