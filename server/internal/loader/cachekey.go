package loader

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"strings"

	"verbatim/internal/config"
	"verbatim/internal/flash"
	"verbatim/models"
	"verbatim/runtime"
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

// cacheLacksFlash reports whether an installed engine's prompts in the cache folder were all saved without flash
// attention, as release f23d08e did by default. They have another layout, so auto then keeps it off.
func cacheLacksFlash(info *models.Info, s *config.Model) bool {
	hasFiles := func(flashAttention bool) bool {
		key, err := cacheKey(info, s, flashAttention)
		return err == nil && runtime.CacheConfig{Dir: s.CacheDir, Key: key}.HasFiles()
	}
	installed := func() bool { return strings.HasPrefix(llama.Version(), "llama.cpp installed") }
	return s.CacheDir != "" && s.FlashAttention == flash.Auto && installed() && hasFiles(false) && !hasFiles(true)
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
