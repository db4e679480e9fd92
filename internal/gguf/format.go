package gguf

import (
	"bytes"
	"errors"
)

const magic = "GGUF"

// checkFormat says what a file is instead of GGUF, going by its first bytes.
func checkFormat(start []byte) error {
	has := func(prefix string) bool { return bytes.HasPrefix(start, []byte(prefix)) }
	switch {
	case has(magic), bytes.HasPrefix([]byte(magic), start):
		return nil
	case has("version https://git-lfs"):
		return errors.New("is a Git LFS pointer, not a GGUF file: run `git lfs pull` in its repository")
	case len(start) > 8 && start[8] == '{' && bytes.Equal(start[4:8], make([]byte, 4)):
		return errors.New("is a safetensors file, not a GGUF file: --hf owner/repo downloads and converts one")
	case has("PK\x03\x04"):
		return errors.New("is a zip archive or a PyTorch checkpoint, not a GGUF file")
	case has("lmgg"), has("fmgg"), has("tjgg"):
		return errors.New("is in the old GGML format, not a GGUF file")
	case bytes.HasPrefix(bytes.TrimSpace(start), []byte("<")):
		return errors.New("is a web page, not a GGUF file: download the file itself")
	default:
		return errors.New("is not a GGUF file")
	}
}
