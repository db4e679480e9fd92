package llama

import (
	"path/filepath"
	"testing"

	"verbatim/internal/testmodel"
	"verbatim/runtime"
)

func TestVectorsAreAsLongAsTheModelsOutput(t *testing.T) {
	if !testmodel.EngineIsRecent {
		t.Skip("the bundled engine lacks this year's architectures")
	}
	const width = 24
	path := filepath.Join(t.TempDir(), "model.gguf")
	if err := testmodel.WriteProjectingEmbedder(path, width); err != nil {
		t.Fatal(err)
	}
	embedder, err := load(t, path, false).NewEmbedder(ContextOptions{Cells: 256, Slots: 2, Threads: 1}, false)
	if err != nil {
		t.Fatal(err)
	}
	defer embedder.Close()
	vectors, err := embedder.Embed([][]runtime.Token{{1, 2, 3}})
	if err != nil || embedder.Width() != width || len(vectors[0]) != width || vectors[0][width-1] == 0 {
		t.Errorf("got %v, %v; want %d values", vectors, err, width)
	}
}
