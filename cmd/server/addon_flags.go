package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"verbatim/internal/config"
)

// addAddonFlags adds those for the files that go with a model: its projector, its adapters and its draft model.
func addAddonFlags(f *pflag.FlagSet, m *config.Model) {
	p := &m.Projector
	f.StringVar(&p.Named, "mmproj", p.Named, "projector `file` with which the model reads pictures (default: the one that --hf or --models-dir finds)")
	f.BoolVar(&p.Off, "no-mmproj", p.Off, "use no projector")
	f.BoolVar(&p.OnCPU, "no-mmproj-offload", p.OnCPU, "keep the projector on the CPU")
	f.IntVar(&p.MinTokens, "image-min-tokens", p.MinTokens, "fewest `tokens` of a picture, where the projector has a choice")
	f.IntVar(&p.MaxTokens, "image-max-tokens", p.MaxTokens, "most `tokens` of a picture, where the projector has a choice")
	f.Func("model-draft", "`file` of a small model with the same vocabulary, which drafts tokens where that is faster", func(path string) error {
		m.DraftPath, m.DraftHub = path, ""
		return nil
	})
	f.Func("hf-draft", "the same from Hugging Face: `owner/name[:quant]`", func(reference string) error {
		m.DraftPath, m.DraftHub = "", reference
		return nil
	})
	add := func(parse func(string) (config.Adapter, error)) func(string) error {
		return func(text string) error {
			if text == "" {
				m.Adapters = nil
			}
			for _, item := range adapterItems(text) {
				adapter, err := parse(item)
				if err != nil {
					return err
				}
				m.Adapters = append(slices.Clip(m.Adapters), adapter) // another model may share the array
			}
			return nil
		}
	}
	whole := func(path string) (config.Adapter, error) { return config.Adapter{Path: path, Scale: 1}, nil }
	f.Func("lora", "LoRA adapters to apply: `FILE`,...; may be repeated", add(whole))
	f.Func("lora-scaled", "LoRA adapters with a factor each: `FILE:SCALE`,...", add(parseScaled))
}

// adapterItems splits a list at its commas, unless it is one file whose path holds some.
func adapterItems(text string) (items []string) {
	scaled, _ := parseScaled(text)
	for _, path := range []string{text, scaled.Path} {
		if _, err := os.Stat(path); err == nil {
			return []string{text}
		}
	}
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func parseScaled(item string) (config.Adapter, error) {
	at := strings.LastIndex(item, ":")
	scale, err := strconv.ParseFloat(strings.TrimSpace(item[at+1:]), 32)
	if at < 1 || err != nil || math.IsNaN(scale) || math.IsInf(scale, 0) {
		return config.Adapter{}, fmt.Errorf("%q is not FILE:SCALE", item)
	}
	return config.Adapter{Path: item[:at], Scale: float32(scale)}, nil
}

func isNumber(text string) bool {
	_, err := strconv.ParseFloat(text, 32)
	return err == nil
}
