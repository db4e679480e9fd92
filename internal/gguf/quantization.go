package gguf

import (
	"maps"
	"slices"
	"strings"

	parser "github.com/gpustack/gguf-parser-go"
)

// Quantization returns the name that a file gives its mix of types, or else the type that has the most bytes.
func Quantization(meta Metadata, bytesByType map[string]int64) (name string) {
	if number, given := meta.Int("general.file_type"); given {
		if name, known := strings.CutPrefix(parser.GGUFFileType(number).String(), "MOSTLY_"); known {
			return name
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(bytesByType)) {
		if bytesByType[kind] > bytesByType[name] {
			name = kind
		}
	}
	return name
}
