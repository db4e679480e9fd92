package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/ini.v1"

	"verbatim/internal/config"
)

// preset is the file of --models-preset, in llama-server's form: a section for each model, whose keys are flags.
// Keys under [*], or before any section, are for all models.
type preset struct {
	folder string // against which its paths count
	file   *ini.File
}

// pathFlags are those whose values are paths.
var pathFlags = []string{"model", "model-draft", "mmproj", "lora", "lora-scaled", "chat-template-file", "cache-dir", "backend-dir"}

func readPreset(path string) (*preset, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	options := ini.LoadOptions{AllowBooleanKeys: true, SpaceBeforeInlineComment: true, IgnoreContinuation: true}
	parsed, err := ini.LoadSources(options, transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	return &preset{folder: filepath.Dir(path), file: parsed}, err
}

func isForAll(section *ini.Section) bool {
	return section.Name() == ini.DefaultSection || strings.TrimSpace(section.Name()) == "*"
}

// applyToAll changes the defaults, where the command line and the environment have not.
func (p *preset) applyToAll(defaults *config.Model, given *pflag.FlagSet) error {
	flags := newFlagSet()
	addModelFlags(flags, defaults)
	for _, section := range p.file.Sections() {
		if !isForAll(section) {
			continue
		}
		section.DeleteKey("version") // of llama-server's format
		if err := p.apply(section, flags, given.Changed); err != nil {
			return err
		}
	}
	return nil
}

// addModels adds each section to the command: as a model if it names a file, and otherwise for one that is offered.
func (p *preset) addModels(command *config.Command) error {
	for _, section := range p.file.Sections() {
		if isForAll(section) {
			continue
		}
		name, model := strings.TrimSpace(section.Name()), command.Defaults
		flags := newFlagSet()
		addModelFlags(flags, &model)
		flags.StringVarP(&model.Path, "model", "m", "", "")
		flags.StringVar(&model.Hub, "hf", "", "")
		flags.StringVarP(&model.Name, "alias", "a", "", "")
		if err := p.apply(section, flags, func(string) bool { return false }); err != nil {
			return err
		}
		switch err := model.Check(); {
		case err != nil:
			return fmt.Errorf("[%s]: %w", name, err)
		case model.Path != "" && model.Hub != "":
			return fmt.Errorf("[%s] has both a model and an hf line", name)
		case model.Path == "" && model.Hub == "":
			command.Presets = append(command.Presets, config.Preset{Name: name, Settings: model})
		default:
			model.Name = cmp.Or(model.Name, name)
			command.Models = append(command.Models, model)
		}
	}
	return nil
}

func (p *preset) apply(section *ini.Section, flags *pflag.FlagSet, isOverridden func(flag string) bool) error {
	for _, key := range section.Keys() {
		flag := flagFor(flags, key.Name())
		if flag == nil {
			return fmt.Errorf("[%s]: %q is not a flag of one model; write each as NAME = VALUE", section.Name(), key.Name())
		}
		if isOverridden(flag.Name) {
			continue
		}
		value := key.Value()
		if on, err := key.Bool(); err == nil && flag.NoOptDefVal != "" { // such as yes and off
			value = fmt.Sprint(on)
		}
		values := []string{value}
		if value != "" && strings.HasPrefix(flag.Name, "lora") {
			values = adapterItems(value)
		}
		for _, value := range values {
			if value != "" && slices.Contains(pathFlags, flag.Name) {
				value = p.resolve(value)
			}
			if err := flags.Set(flag.Name, value); err != nil {
				return fmt.Errorf("[%s]: %w", section.Name(), err)
			}
		}
	}
	return nil
}

// flagFor takes every spelling that the command line does, with or without its dashes.
func flagFor(flags *pflag.FlagSet, key string) *pflag.Flag {
	name := strings.ReplaceAll(strings.ToLower(strings.TrimLeft(key, "-")), "_", "-")
	name = strings.TrimLeft(cmp.Or(otherNames["-"+name], otherNames["--"+name], name), "-")
	if len(name) == 1 {
		return flags.ShorthandLookup(name)
	}
	return flags.Lookup(name)
}

// resolve does for a path what a shell in the file's folder would.
func (p *preset) resolve(path string) string {
	if rest, atHome := strings.CutPrefix(path, "~/"); atHome {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(p.folder, path)
}
