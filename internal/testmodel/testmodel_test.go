package testmodel

import (
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	parser "github.com/gpustack/gguf-parser-go"
	"github.com/x448/float16"

	"verbatim/internal/gguf"
)

const twoCalls = "<call>\n{\"name\": \"weather\", \"city\": \"東京😀\"}\n</call>\n<call>\n{\"name\": \"weather\", \"city\": \"Oslo\"}\n</call>"

func multiply(matrix, vector []float32) []float32 {
	out := make([]float32, len(matrix)/len(vector))
	for i, x := range vector {
		for row := 0; x != 0 && row < len(out); row++ {
			out[row] += matrix[row*len(vector)+i] * x
		}
	}
	return out
}

func normalized(vector []float32) []float32 {
	scale := float32(math.Sqrt(float64(len(vector)) / float64(multiply(vector, vector)[0])))
	out := slices.Clone(vector)
	for i := range out {
		out[i] *= scale
	}
	return out
}

// speak runs a script's weights as a one-layer llama, greedily, and returns the pieces before the end token.
func speak(t *testing.T, s Script, prompt []string, limit int) []string {
	t.Helper()
	p, err := s.compile()
	if err != nil {
		t.Fatal(err)
	}
	f, w := newFile("llama", ""), map[string][]float32{}
	p.addWeights(f)
	for _, tensor := range f.tensors {
		data, _ := tensor.Data()
		weights := make([]float32, len(data)/4)
		if _, err := binary.Decode(data, binary.LittleEndian, weights); err != nil {
			t.Fatal(err)
		}
		w[strings.TrimPrefix(strings.TrimSuffix(tensor.Name, ".weight"), "blk.0.")] = weights
	}
	width := len(w["output_norm"])
	var keys []float32
	var values [][]float32
	next := func(piece string) string {
		x := slices.Clone(w["token_embd"][int(s.TokenID(piece))*width:][:width])
		in := normalized(x)
		keys, values = append(keys, multiply(w["attn_k"], in)...), append(values, multiply(w["attn_v"], in))
		scores := multiply(keys, multiply(w["attn_q"], in))
		for i, y := range multiply(w["attn_output"], values[slices.Index(scores, slices.Max(scores))]) {
			x[i] += y
		}
		logits := multiply(w["output"], normalized(x))
		if ranked := slices.Sorted(slices.Values(logits)); ranked[len(ranked)-1]-ranked[len(ranked)-2] < 20 {
			return "no clear winner"
		}
		return p.vocabulary.texts[slices.Index(logits, slices.Max(logits))]
	}
	var piece string
	for _, given := range prompt {
		piece = next(given)
	}
	var said []string
	for ; piece != s.end() && len(said) < limit; piece = next(piece) {
		said = append(said, piece)
	}
	return said
}

func TestSayingsCombine(t *testing.T) {
	texts := [][2]string{{"", twoCalls}, {"SUNNY", "The weather in 東京😀 is sunny, sunny, sunny."}, {"AGAIN", twoCalls}, {"MUTE", ""}}
	cutCharacter := false
	for seed := range uint64(8) {
		s := Script{Markers: []string{"<call>", "</call>"}}
		for _, text := range texts {
			var err error
			s, err = s.Saying(text[0], text[1], seed)
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
		prompt := []string{beginTurn}
		for i, text := range texts {
			if text[0] != "" {
				prompt = slices.Insert(prompt, 1, text[0]) // the order of listing decides, not that in the prompt
			}
			said := speak(t, s, append(prompt, "\n"), 200)
			if strings.Join(said, "") != text[1] || !slices.Equal(said, s.Replies[i].Pieces) {
				t.Errorf("seed %d, reply %d: said %q", seed, i, said)
			}
			if strings.Contains(text[1], "<call>") && !slices.Contains(said, "<call>") {
				t.Errorf("seed %d, reply %d: a marker was cut in %q", seed, i, said)
			}
			cutCharacter = cutCharacter || slices.ContainsFunc(said, func(p string) bool { return !utf8.ValidString(p) })
		}
	}
	if !cutCharacter {
		t.Error("no cut went through a character")
	}
}

func TestSayingLongRepetitiveText(t *testing.T) {
	text := strings.Repeat("The cat sat on the mat. ", 100)
	s, err := Script{}.Saying("", text, 1)
	if err != nil || strings.Join(s.Replies[0].Pieces, "") != text {
		t.Fatalf("got %v, %v", s.Replies, err)
	}
}

func TestEndlessAndSingleBytes(t *testing.T) {
	s := Script{ASCIIPrompts: true, End: "</s>", Markers: []string{"<fim>"}, Replies: []Reply{
		{Pieces: []string{"\xf0", "\x9f", "\x98", "\x80"}},
		{Trigger: "<fim>", Pieces: []string{"go", " on"}, Endless: true},
	}}
	for last, want := range map[string]string{"\n": "😀", "<fim>": "go on on on on"} {
		if got := strings.Join(speak(t, s, []string{"a", last}, 5), ""); got != want {
			t.Errorf("after %q: said %q, want %q", last, got, want)
		}
	}
}

func TestBadScriptsAreRefused(t *testing.T) {
	hello := Reply{Pieces: []string{"hello"}}
	for want, replies := range map[string][]Reply{
		"no trigger":       {{Trigger: "go"}},
		"earlier reply":    {hello, {Trigger: "hello"}},
		"empty piece":      {{Pieces: []string{""}}},
		"no piece to":      {{Endless: true}},
		`after "ha", "ha"`: {{Pieces: []string{"ha", "ha"}}},
	} {
		err := Script{Replies: replies}.Write(filepath.Join(t.TempDir(), "m.gguf"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	if _, err := (Script{Markers: []string{"<a>"}}).Saying("", "<a><a>", 1); !errors.Is(err, ErrAmbiguous) {
		t.Errorf("a repeated marker gave %v", err)
	}
}

func TestScriptMetadata(t *testing.T) {
	s := Script{Replies: []Reply{{Pieces: []string{"a b"}}}, NoTemplate: true, AddBOS: true, Markers: []string{"<fim>"}}
	s.Metadata = []gguf.Field{
		{Key: "llama.context_length", Value: uint32(64)},
		{Key: "tokenizer.ggml.fim_pre_token_id", Value: s.TokenID("<fim>")},
	}
	path := filepath.Join(t.TempDir(), "m.gguf")
	if err := s.Write(path); err != nil {
		t.Fatal(err)
	}
	parsed, err := parser.ParseGGUFFile(path)
	if err != nil {
		t.Fatal(err)
	}
	get := func(key string) parser.GGUFMetadataKV { field, _ := parsed.Header.MetadataKV.Get(key); return field }
	tokens := get("tokenizer.ggml.tokens").ValueArray().ValuesString()
	if get("llama.context_length").Value != uint32(64) || get("tokenizer.ggml.add_bos_token").Value != true ||
		get("tokenizer.chat_template").Value != nil || tokens[get("tokenizer.ggml.fim_pre_token_id").ValueUint32()] != "<fim>" {
		t.Errorf("wrong metadata: %v", parsed.Header.MetadataKV)
	}
	if got := tokens[s.TokenID("a b")] + tokens['\n'] + tokens[0x7f] + tokens[0xa0] + tokens[0xad] + tokens[0xff]; got != "aĠbĊġłŃÿ" {
		t.Errorf("tokens are spelled %q", got)
	}
}

func TestRandomModelsFollowTheSeed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "m.gguf")
	for _, arch := range []string{"llama", "gemma3", "mamba", "lfm2"} {
		var files []string
		for _, seed := range []uint64{1, 1, 2} {
			if err := WriteRandom(path, arch, seed); err != nil {
				t.Fatal(err)
			}
			data, _ := os.ReadFile(path)
			files = append(files, string(data))
		}
		if files[0] != files[1] || files[0] == files[2] {
			t.Errorf("%s: the weights are not a function of the seed", arch)
		}
		if parsed, err := parser.ParseGGUFFile(path); err != nil || parsed.Metadata().Architecture != arch {
			t.Errorf("%s: the file does not parse as such: %v", arch, err)
		}
	}
	if err := WriteRandom(path, "bert", 1); err == nil {
		t.Error("an unknown architecture was written")
	}
}

func TestEveryBenchmarkWordIsOneMergeFromAnEarlierToken(t *testing.T) {
	v := benchmarkVocabulary()
	if len(v.texts) != benchmarkTokens {
		t.Fatalf("%d tokens", len(v.texts))
	}
	for i, merge := range v.merges {
		left, right, _ := strings.Cut(merge, " ")
		left = strings.Replace(left, "Ġ", " ", 1)
		if id, exists := v.ids[left]; !exists || id >= firstWord+i || left+right != v.texts[firstWord+i] {
			t.Fatalf("merge %q does not build %q", merge, v.texts[firstWord+i])
		}
	}
	words := strings.Fields(BenchmarkText(400, 1))
	if len(words) != 400 || slices.ContainsFunc(words, func(w string) bool { return v.ids[" "+w] == 0 }) {
		t.Errorf("not 400 tokens: %q", words)
	}
}

func TestQuantizedWeightsAreCentredAndScaled(t *testing.T) {
	half := func(b []byte) float64 { return float64(float16.Frombits(binary.LittleEndian.Uint16(b)).Float32()) }
	firstWeight := map[gguf.Type]func(block []byte) float64{
		gguf.Q4K: func(b []byte) float64 {
			return half(b)*float64(b[4]&63)*float64(b[16]&15) - half(b[2:])*float64(b[8]&63)
		},
		gguf.Q6K: func(b []byte) float64 {
			return half(b[208:]) * float64(int8(b[192])) * (float64(b[0]&15|b[128]&3<<4) - 32)
		},
	}
	const blocks, want = 20000, 0.003
	for kind, decode := range firstWeight {
		f := &file{}
		f.quantized("w", kind, blocks, 256, rand.New(rand.NewPCG(1, 2)), func(int) float64 { return want })
		data, _ := f.tensors[0].Data()
		var sum, squares float64
		for block := range slices.Chunk(data, len(data)/blocks) {
			x := decode(block) / want
			sum, squares = sum+x, squares+x*x
		}
		if mean, rms := sum/blocks, math.Sqrt(squares/blocks); math.Abs(mean) > 0.02 || math.Abs(rms-1) > 0.02 {
			t.Errorf("type %d: mean %.3f and RMS %.3f, in units of the deviation asked for", kind, mean, rms)
		}
	}
}
