package loader

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"verbatim/internal/config"
	"verbatim/internal/flash"
	"verbatim/internal/gguf"
	"verbatim/models"
	"verbatim/runtime"
	"verbatim/runtime/llama"
)

// cacheKeys names all that a saved state depends on. A model is known by the size, time, first bytes and samples of
// its files: hashing all weights would take longer than loading them.
//
// The former key, that of release f23d08e, has no samples, context or adapters. It is empty where that makes it
// unsound.
func cacheKeys(info *models.Info, s *config.Model, contextSize int, flashAttention bool) (key, former string, err error) {
	identity, samples := sha256.New(), sha256.New()
	rope, sound := "", true
	for _, path := range info.Files {
		modified, err := identify(identity, samples, path)
		if err != nil {
			return "", "", err
		}
		sound = sound && modified.Year() >= firstYearOfGGUF
	}
	if original, depends := longRopeAbove(info); depends {
		rope, sound = fmt.Sprint(" long=", roundUpCells(contextSize) > original), false
	}
	former = fmt.Sprintf("%x %s k=%s v=%s flash=%t", identity.Sum(nil), llama.Version(), s.KeyType, s.ValueType, flashAttention)
	key = fmt.Sprintf("%s samples=%x%s", former, samples.Sum(nil), rope)
	for _, adapter := range s.Adapters {
		identity, err := identityOf(adapter.Path)
		if err != nil {
			return "", "", err
		}
		key += fmt.Sprintf(" lora=%s*%v", identity, adapter.Scale)
		sound = false
	}
	if !sound {
		former = ""
	}
	return key, former, nil
}

// firstYearOfGGUF tells a file's real time from the fixed one that Nix and reproducible images give every file.
const firstYearOfGGUF = 2023

// roundUpCells returns the size that the engine gives a context.
func roundUpCells(cells int) int {
	const step = 256
	return (cells + step - 1) / step * step
}

// longRopeAbove returns the context size beyond which a LongRoPE model rotates its keys by other factors.
func longRopeAbove(info *models.Info) (original int, depends bool) {
	original = info.ContextLength
	for _, path := range info.Files {
		file, err := gguf.Read(path)
		if err != nil {
			continue // the engine has read it, or will say why it cannot
		}
		stated, _ := file.Int(info.Architecture + ".rope.scaling.original_context_length")
		original = cmp.Or(int(stated), original)
		depends = depends || slices.ContainsFunc(file.Tensors, func(t gguf.TensorInfo) bool { return strings.Contains(t.Name, "rope_factors_long") })
	}
	return original, depends
}

// cacheLacksFlash reports whether an installed engine's prompts in the cache folder were all saved without flash
// attention, as release f23d08e did by default. They have another layout, so auto then keeps it off.
func cacheLacksFlash(info *models.Info, s *config.Model) bool {
	hasFiles := func(flashAttention bool) bool {
		key, former, err := cacheKeys(info, s, s.ContextSize, flashAttention)
		return err == nil && runtime.CacheConfig{Dir: s.CacheDir, Key: key, FormerKey: former}.HasFiles()
	}
	installed := func() bool { return strings.HasPrefix(llama.Version(), "llama.cpp installed") }
	return s.CacheDir != "" && s.FlashAttention == flash.Auto && installed() && hasFiles(false) && !hasFiles(true)
}

// identify hashes a file's size, time and start, and apart from those, blocks from all over it.
func identify(identity, samples hash.Hash, path string) (modified time.Time, _ error) {
	const blocks, blockSize = 2048, 4 << 10
	file, err := os.Open(path)
	if err != nil {
		return modified, err
	}
	defer file.Close()
	stat, err := file.Stat()
	if err != nil {
		return modified, err
	}
	fmt.Fprintln(identity, stat.Size(), stat.ModTime().UnixNano())
	_, err = io.Copy(identity, io.LimitReader(file, 1<<20))
	for at := int64(0); at < stat.Size() && err == nil; at += max(blockSize, stat.Size()/blocks) {
		_, err = io.Copy(samples, io.NewSectionReader(file, at, blockSize))
	}
	return stat.ModTime(), err
}
