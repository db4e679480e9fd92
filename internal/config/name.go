package config

import (
	"path/filepath"
	"regexp"
)

var fileEnding = regexp.MustCompile(`(?i)(-\d{5}-of-\d{5})?\.gguf$`)

// NameOf returns the name of the model in a file.
func NameOf(path string) string { return fileEnding.ReplaceAllString(filepath.Base(path), "") }
