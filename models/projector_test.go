package models

import (
	"path/filepath"
	"strings"
	"testing"
)

// modelOrProjector returns a file's content by its name. A projector that has "audio" in its name only hears.
func modelOrProjector(t *testing.T, name string) []byte {
	switch {
	case !strings.Contains(name, "mmproj"):
		return encodeModel(t, nil, "token_embd.weight")
	case strings.Contains(name, "audio"):
		return encodeModel(t, fields{"general.architecture": "clip", "clip.has_audio_encoder": true})
	}
	return encodeModel(t, fields{"general.architecture": "clip", "clip.has_vision_encoder": true, "clip.vision.block_count": uint32(1)})
}

func TestAFoldersProjectorGoesToItsOwnModel(t *testing.T) {
	for names, want := range map[string]string{
		"a-Q4_K_M.gguf": "",
		"a-Q4_K_M.gguf a-Q8_0.gguf mmproj-F32.gguf mmproj-BF16.gguf mmproj-F16.gguf": "mmproj-F16.gguf",
		"a-Q4_K_M.gguf mmproj-model-f16.gguf":                                        "mmproj-model-f16.gguf",
		"a-4b-Q4_K_M.gguf b-Q4_K_M.gguf mmproj-A-4B-f16.gguf mmproj-b-f16.gguf":      "mmproj-A-4B-f16.gguf",
		"a.Q4_K_M.gguf b.gguf a.mmproj-Q8_0.gguf":                                    "a.mmproj-Q8_0.gguf",
		"a-Q4_K_M.gguf b-Q4_K_M.gguf mmproj-b-f16.gguf":                              "",
		"a-Q4_K_M.gguf b-Q4_K_M.gguf mmproj-F16.gguf":                                "",
		"a-Q4_K_M.gguf mmproj-audio-F16.gguf":                                        "",
	} {
		folder := t.TempDir()
		for name := range strings.FieldsSeq(names) {
			writeFile(t, filepath.Join(folder, name), modelOrProjector(t, name))
		}
		if got := FindProjector(filepath.Join(folder, strings.Fields(names)[0])); strings.TrimPrefix(got, folder+"/") != want {
			t.Errorf("among %s: got %q, want %q", names, got, want)
		}
	}
}

func TestAProjectorIsFetchedOnce(t *testing.T) {
	for names, want := range map[string]string{
		"m-Q4_K_M.gguf":                                 "",
		"m-Q4_K_M.gguf mmproj-audio-F16.gguf":           "",
		"m-Q4_K_M.gguf mmproj-F32.gguf mmproj-F16.gguf": "mmproj-F16.gguf",
	} {
		content := files{}
		for name := range strings.FieldsSeq(names) {
			content[name] = modelOrProjector(t, name)
		}
		m := newMockHub(t, content)
		path, err := fetchProjector(t.Context(), m.client, "owner/repo")
		if err != nil || strings.TrimPrefix(path, m.cachePath("snapshots", m.commit)+"/") != want {
			t.Errorf("among %s: got %q, %v", names, path, err)
		}
		if want == "" {
			continue
		}
		wantContent(t, path, content[want])
		requests := m.count()
		if again, _ := fetchProjector(t.Context(), m.client, "owner/repo"); again != path || m.count() != requests {
			t.Errorf("the second time gives %q after %d more requests", again, m.count()-requests)
		}
	}
}
