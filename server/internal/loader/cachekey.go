package loader

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"

	"verbatim/internal/config"
	"verbatim/models"
	"verbatim/runtime/llama"
)

// cacheKey names all that a saved state depends on. A model is known by the size, time and first bytes of its
// files: hashing the weights would take longer than loading them, and two fine-tunes may differ nowhere else.
func cacheKey(info *models.Info, s *config.Model, flashAttention bool) (string, error) {
	identity := sha256.New()
	for _, path := range info.Files {
		if err := identify(identity, path); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%x %s k=%s v=%s flash=%t", identity.Sum(nil), llama.Version(), s.KeyType, s.ValueType, flashAttention), nil
}

func identify(w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	stat, err := file.Stat()
	if err != nil {
		return err
	}
	fmt.Fprintln(w, stat.Size(), stat.ModTime().UnixNano())
	_, err = io.Copy(w, io.LimitReader(file, 1<<20))
	return err
}
