package e2e

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// patience bounds every wait. It only ends a test that has already failed, so it is generous.
const patience = 3 * time.Minute

var (
	repoRoot     string
	serverBinary string
	underRace    bool
)

func TestMain(m *testing.M) {
	flag.Parse()
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) (err error) {
	repoRoot, err = filepath.Abs("../..")
	if err != nil {
		return err
	}
	folder, err := os.MkdirTemp("", "verbatim-e2e-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	serverBinary = os.Getenv("E2E_SERVER")
	if serverBinary == "" {
		serverBinary = filepath.Join(folder, "server")
		build := exec.Command("go", "build", fmt.Sprintf("-race=%t", underRace), "-o", serverBinary, "./cmd/server")
		build.Dir = repoRoot
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("building the server: %w\n%s", err, output)
		}
	}
	m.Run()
	return nil
}

// dependOnServer ties go test's cached result to what the server is built from, which this package does not
// import. The cache notes the files and variables that tests look at, but not those that TestMain does.
var dependOnServer = sync.OnceValue(func() error {
	for _, name := range []string{"E2E_SERVER", "GOFLAGS", "CGO_CFLAGS", "CGO_CXXFLAGS", "CGO_CPPFLAGS", "CGO_LDFLAGS", "LLAMA_PREFIX"} {
		_ = os.Getenv(name)
	}
	return filepath.WalkDir(repoRoot, func(path string, entry fs.DirEntry, err error) error {
		// Reading a folder makes the cache note the size and time of each file in it.
		if err == nil && entry.IsDir() && path != repoRoot && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		return err
	})
})

// sharedFile returns the path of a file in ../shared, or skips the test.
func sharedFile(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(repoRoot, "..", "shared", name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("../shared/%s is absent", name)
	}
	return path
}

func skipIfShort(t testing.TB, what string) {
	t.Helper()
	if testing.Short() {
		t.Skipf("-short leaves out %s", what)
	}
}

// must fails the test on an error.
func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits until a condition holds.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// writeFile returns the path of a new temporary file.
func writeFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
