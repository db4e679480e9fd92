//go:build system_engine

package llama

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestVersionHashesTheInstalledLibrary(t *testing.T) {
	path := libraryWith("llama_backend_init")
	library, err := os.ReadFile(path)
	if err != nil || !strings.HasPrefix(filepath.Base(path), "libllama") {
		t.Fatalf("the engine is said to be in %s: %v", path, err)
	}
	if sum := sha256.Sum256(library); !strings.Contains(Version(), fmt.Sprintf("%x", sum[:6])) {
		t.Errorf("%q lacks the hash of %s", Version(), path)
	}
}

func TestOwnBackendFolder(t *testing.T) {
	for _, c := range []struct{ name, backendsIn, configured, want string }{
		{"CMake's default", "bin", "", "bin"},
		{"beside the library", "lib", "", "lib"},
		{"configured", "lib/ggml/backends0", "PREFIX/lib/ggml/backends0", "lib/ggml/backends0"},
		{"moved since it was configured", "libexec", "PREFIX/old/libexec", "libexec"},
		{"never the working directory", ".", ".", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			prefix := t.TempDir()
			t.Chdir(prefix)
			for path, text := range map[string]string{
				c.backendsIn + "/libggml-cpu-haswell.so": "",
				"lib/cmake/ggml/ggml-config.cmake":       `set(GGML_BACKEND_DIR "` + strings.Replace(c.configured, "PREFIX", prefix, 1) + `")`,
			} {
				if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
					t.Fatal(err)
				}
				if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if got := strings.TrimPrefix(ownBackendFolder(prefix+"/lib"), prefix+"/"); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
