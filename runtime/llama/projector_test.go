package llama

import (
	"bytes"
	"errors"
	"image"
	"image/png"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"verbatim/internal/picture"
	"verbatim/internal/testmodel"
	"verbatim/internal/vision"
	"verbatim/runtime"
	"verbatim/runtime/llama/internal/kernels"
	"verbatim/runtime/llama/internal/mtmd"
)

// longestPicture is more tokens than a picture of the harness takes, with its marks, which are spelled in bytes.
const longestPicture = 60

func writeProjector(t *testing.T, kind string) string {
	t.Helper()
	if !mtmd.Available {
		t.Skip("this build reads no pictures")
	}
	path := filepath.Join(t.TempDir(), "mmproj.gguf")
	if err := testmodel.WriteProjector(path, kind, 1); err != nil {
		t.Fatal(err)
	}
	return path
}

func noise(random *rand.Rand, width, height int) []byte {
	pixels := image.NewGray(image.Rect(0, 0, width, height))
	for i := range pixels.Pix {
		pixels.Pix[i] = byte(random.IntN(256))
	}
	var file bytes.Buffer
	_ = png.Encode(&file, pixels) // a buffer takes all
	return file.Bytes()
}

func goOn() bool { return true }

func (h *harness) openReader(context *Context) (closeReader func()) {
	if h.projector == "" {
		return func() {}
	}
	projector, err := context.NewProjector(ProjectorOptions{Path: h.projector})
	if err != nil {
		h.t.Fatal(err)
	}
	h.reader = vision.NewReader(projector, "random")
	return func() {
		h.reader.Close()
		projector.Close()
	}
}

// newPicture returns one that is encoded beforehand, so that it outlasts a restart and the reference has its rows.
func (h *harness) newPicture() *vision.Picture {
	read, err := h.reader.Read(h.t.Context(), noise(h.random, 16*(3+h.random.IntN(3)), 16*(3+h.random.IntN(2))))
	if err != nil {
		h.t.Fatal(err)
	}
	encoding, err := read.Encode(goOn)
	if err != nil {
		h.t.Fatal(err)
	}
	h.encodings[read.Key] = encoding
	return &vision.Picture{Layout: read.Layout, Encode: func(func() bool) (vision.Encoding, error) { return encoding, nil }}
}

type encodedTile struct {
	*vision.Tile
	rows []float32
}

func (h *harness) tilesOf(pictures []*vision.Picture) (tiles []encodedTile) {
	for _, shown := range pictures {
		for i, tile := range shown.Tiles {
			tiles = append(tiles, encodedTile{tile, h.encodings[shown.Key][i]})
		}
	}
	return tiles
}

// feedTile reads a tile in one batch, and returns the positions that it takes.
func (h *harness) feedTile(context *Context, tile encodedTile, position int) int {
	rows := vision.Rows{Values: tile.rows, Together: tile.Together}
	for row := range tile.Count {
		rows.Places = append(rows.Places, tile.Place(row, position))
	}
	if err := context.DecodeRows(make([]runtime.Input, tile.Count), rows); err != nil {
		h.t.Fatal(err)
	}
	return tile.Span
}

func TestCachedAndUncachedLogitsAgreeAfterPictures(t *testing.T) {
	for architecture, kind := range map[string]string{"gemma3": "gemma3", "qwen2vl": "qwen2vl_merger", "qwen35": "qwen2vl_merger"} {
		t.Run(architecture, func(t *testing.T) {
			h := &harness{t: t, model: load(t, writeRandom(t, architecture), false), random: rand.New(rand.NewPCG(1, 1))}
			h.projector = writeProjector(t, kind)
			h.encodings = map[vision.Key]vision.Encoding{}
			h.converse()
			h.crowd()
			if len(h.encodings) < 10 {
				t.Errorf("only %d pictures were shown", len(h.encodings))
			}
		})
	}
}

// projectorOn opens a projector for a random model, with one set of our kernels or none.
func projectorOn(t *testing.T, architecture, kind string, ours *kernels.Set, options ContextOptions) (*Context, *Projector, error) {
	t.Helper()
	path := writeProjector(t, kind)
	model := load(t, writeRandom(t, architecture), false)
	model.kernels = ours
	options.Cells, options.Slots, options.Threads = 256, 1, 2
	context, err := model.NewContext(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(context.Close)
	projector, err := context.NewProjector(ProjectorOptions{Path: path})
	if err == nil {
		t.Cleanup(projector.Close)
	}
	return context, projector, err
}

// encodeNoise returns the one tile of a picture that is always the same.
func encodeNoise(t *testing.T, projector *Projector, width, height int, pause func() bool) (encodedTile, error) {
	t.Helper()
	bitmap, _ := picture.Decode(noise(rand.New(rand.NewPCG(1, 1)), width, height), 1)
	cut, err := projector.Cut(bitmap)
	if err != nil {
		t.Fatal(err)
	}
	defer cut.Close()
	encoding, err := cut.Encode(pause)
	if err != nil {
		return encodedTile{}, err
	}
	at := slices.IndexFunc(cut.Chunks(), func(chunk vision.Chunk) bool { return chunk.Tile != nil })
	return encodedTile{cut.Chunks()[at].Tile, encoding[0]}, nil
}

func TestATileHasRowsAndColumnsUnderMRoPE(t *testing.T) {
	_, projector, err := projectorOn(t, "qwen2vl", "qwen2vl_merger", nil, ContextOptions{BatchSize: 64})
	if err != nil {
		t.Fatal(err)
	}
	tile, _ := encodeNoise(t, projector, 80, 48, goOn)
	if place := tile.Place(13, 100); tile.Count != 15 || tile.Span != 5 || tile.Together || [3]int32(place[:3]) != [3]int32{100, 102, 103} {
		t.Errorf("the 14th row is at %v in %+v", place, tile.Tile)
	}
	if _, err := encodeNoise(t, projector, 80, 48, func() bool { return false }); !errors.Is(err, vision.ErrStopped) {
		t.Errorf("a stopped encoding gives %v", err)
	}
}

func TestTheRowsOfGemmasTileSeeEachOther(t *testing.T) {
	context, projector, err := projectorOn(t, "gemma3", "gemma3", nil, ContextOptions{BatchSize: 64})
	if err != nil {
		t.Fatal(err)
	}
	tile, _ := encodeNoise(t, projector, 64, 64, goOn)
	firstLogits := func(together bool, lastValue float32) [][]float32 {
		defer context.Truncate(0, 0)
		tile.rows[len(tile.rows)-1] = lastValue
		batch := make([]runtime.Input, tile.Count)
		for i := range batch {
			batch[i] = runtime.Input{Position: i, Logits: i == 0}
		}
		if err := context.DecodeRows(batch, vision.Rows{Values: tile.rows, Together: together}); err != nil {
			t.Fatal(err)
		}
		return [][]float32{slices.Clone(context.Logits(0))}
	}
	if worstError(firstLogits(tile.Together, 0), firstLogits(tile.Together, 50)) < 0.001 {
		t.Error("the first row does not see the last")
	}
	if worstError(firstLogits(false, 0), firstLogits(false, 50)) != 0 {
		t.Error("later batches are not causal again")
	}
}

func TestATileThatCannotFitABatchIsRefusedAtLoad(t *testing.T) {
	_, _, err := projectorOn(t, "gemma3", "gemma3", nil, ContextOptions{BatchSize: 8})
	if err == nil || !strings.Contains(err.Error(), "must be at least 16") {
		t.Errorf("got %v", err)
	}
}

// The heads are 24 wide and the patches 140, so neither fills whole vectors.
func TestOurKernelsEncodeAsTheEngineDoes(t *testing.T) {
	encode := func(ours *kernels.Set) [][]float32 {
		_, projector, err := projectorOn(t, "qwen2vl", "qwen2vl_merger", ours, ContextOptions{BatchSize: 64})
		if err != nil {
			t.Fatal(err)
		}
		tile, _ := encodeNoise(t, projector, 112, 80, goOn)
		return slices.Collect(slices.Chunk(tile.rows, len(tile.rows)/tile.Count))
	}
	want := encode(nil)
	for _, set := range kernels.Supported() {
		if worst := worstError(encode(set), want); !(worst > 0 && worst < 0.005) {
			t.Errorf("with %s the rows differ by %g; want above zero and below 0.005", set.Name, worst)
		}
	}
}
