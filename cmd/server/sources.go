package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"verbatim/internal/config"
)

// source is one --model or --hf.
type source struct {
	value string
	onHub bool
}

// sources are the flags that say which models there are.
type sources struct {
	named   []source
	aliases []string
	preset  string
	hubFile string
}

// sourceFlags name models. One on the command line sets aside the variables of all.
var sourceFlags = []string{"model", "hf", "models-dir"}

func (s *settings) addSourceFlags(f *pflag.FlagSet) {
	// An empty value takes back the flag's earlier ones, as it would if the flag held only one.
	name := func(onHub bool) func(string) error {
		return func(value string) error {
			if value == "" {
				s.named = slices.DeleteFunc(s.named, func(earlier source) bool { return earlier.onHub == onHub })
			} else {
				s.named = append(s.named, source{value, onHub})
			}
			return nil
		}
	}
	f.FuncP("model", "m", "GGUF `file` to serve; may be repeated", name(false))
	f.Func("hf", "Hugging Face model to download and serve, as `owner/repo[:quant]`; may be repeated", name(true))
	f.StringArrayVarP(&s.aliases, "alias", "a", nil, "the model's `name` (default: its file's); with several models, one for each, in order")
	f.StringArrayVar(&s.Folders, "models-dir", nil, "`folder` whose models to offer, such as LM Studio's or Ollama's; may be repeated")
	f.StringVar(&s.preset, "models-preset", "", "INI `file` that gives each model its own flags")
	f.StringVar(&s.DefaultModel, "default-model", "", "`name` of the model that takes requests for unknown ones")
	f.IntVar(&s.MaxLoaded, "models-max", 0, "most models that are loaded at once (default: as many as fit)")
	f.Int64Var(&s.MemoryMiB, "models-memory", 0, "`MiB` for all loaded models together (default: free memory)")
}

// namedModels returns the models of --model and --hf.
func (s *settings) namedModels() ([]config.Model, error) {
	aliases := s.aliases
	if len(s.named) == 1 && len(aliases) > 1 {
		aliases = aliases[len(aliases)-1:]
	}
	if len(aliases) > 0 && len(aliases) != len(s.named) {
		return nil, fmt.Errorf("--alias is given %d times for %d models; give one for each --model and --hf, or use --models-preset", len(aliases), len(s.named))
	}
	models := make([]config.Model, len(s.named))
	for i, named := range s.named {
		models[i] = s.Defaults
		if named.onHub {
			models[i].Hub = named.value
			if s.hubFile != "" {
				repository, _, _ := strings.Cut(named.value, ":")
				models[i].Hub = repository + ":" + s.hubFile
			}
		} else {
			models[i].Path = named.value
		}
		if len(aliases) > 0 {
			models[i].Name = aliases[i]
		}
	}
	return models, nil
}
