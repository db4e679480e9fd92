package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"image"
	"image/png"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"verbatim/internal/conversation"
	"verbatim/internal/picture"
	"verbatim/internal/testmodel"
)

const picturesEncoded = "verbatim_pictures_encoded_total"

// writeSeer returns a folder with a random model "seer" that uses M-RoPE, and its projector.
func writeSeer(t *testing.T) (folder, model, projector string) {
	t.Helper()
	folder = t.TempDir()
	model, projector = filepath.Join(folder, "seer.gguf"), filepath.Join(folder, "mmproj-seer-F32.gguf")
	must(t, testmodel.WriteRandom(model, "qwen2vl", 1))
	must(t, testmodel.WriteProjector(projector, "qwen2vl_merger", 1))
	return folder, model, projector
}

func startSeer(t *testing.T, flags ...string) *server {
	t.Helper()
	_, model, projector := writeSeer(t)
	return startModel(t, model, append([]string{"--mmproj", projector}, flags...)...)
}

// noisePNG returns a picture of which the random projector makes 80 tokens.
func noisePNG(seed uint64) []byte {
	pixels := image.NewGray(image.Rect(0, 0, 160, 128))
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(pixels.Pix) // it never fails
	var file bytes.Buffer
	_ = png.Encode(&file, pixels) // a buffer takes all
	return file.Bytes()
}

func dataURL(file []byte) string {
	return "data:image/png;base64," + base64.StdEncoding.EncodeToString(file)
}

func imagePart(url string) object {
	return object{"type": "image_url", "image_url": object{"url": url}}
}
func textPart(text string) object { return object{"type": "text", "text": text} }
func userWith(parts ...object) object {
	return object{"role": "user", "content": parts}
}

func greedyChat(messages ...object) object {
	return object{"messages": messages, "temperature": 0, "max_tokens": 12}
}

func TestEveryDialectShowsTheSamePicture(t *testing.T) {
	t.Parallel()
	s := startSeer(t)
	file := noisePNG(1)
	plain := base64.StdEncoding.EncodeToString(file)
	want := s.chatBothWays(t, greedyChat(userWith(imagePart(dataURL(file)), textPart("What?")))).content()
	other := s.chat(t, greedyChat(userWith(imagePart(dataURL(noisePNG(2))), textPart("What?")))).content()
	equal(t, "that another picture gets another reply", other != want, true)

	for name, url := range map[string]string{
		"another type":   "data:image/jpeg;base64," + plain,
		"no type":        "DATA:;base64," + plain,
		"no header":      plain,
		"wrapped":        "data:image/png;base64," + plain[:76] + "\r\n" + plain[76:] + "\n",
		"URL's alphabet": "data:image/png;base64," + base64.RawURLEncoding.EncodeToString(file),
	} {
		equal(t, name, s.chat(t, greedyChat(userWith(imagePart(url), textPart("What?")))).content(), want)
	}
	block := object{"type": "image", "source": object{"type": "base64", "media_type": "image/png", "data": plain}}
	equal(t, "Messages", s.post(t, "/v1/messages", greedyChat(userWith(block, textPart("What?")))).ok(t).text("content.0.text"), want)
	item := userWith(object{"type": "input_image", "image_url": dataURL(file)}, object{"type": "input_text", "text": "What?"})
	response := s.post(t, "/v1/responses", object{"input": []object{item}, "temperature": 0, "max_output_tokens": 12}).ok(t)
	equal(t, "Responses", response.text("output.0.content.0.text"), want)
	ollama := object{"model": "seer", "stream": false, "options": object{"temperature": 0, "num_predict": 12}}
	message := object{"role": "user", "content": "What?", "images": []string{plain}}
	equal(t, "Ollama's chat", s.post(t, "/api/chat", merged(ollama, object{"messages": []object{message}})).ok(t).text("message.content"), want)
	equal(t, "Ollama's generate", s.post(t, "/api/generate", merged(ollama, object{"prompt": "What?", "images": []string{plain}})).ok(t).text("response"), want)
	equal(t, "the pictures encoded", s.metric(t, picturesEncoded), 2)
}

func TestAToolMayReturnAPicture(t *testing.T) {
	t.Parallel()
	s := startSeer(t)
	question := object{"role": "user", "content": "Look."}
	requests := map[string]func(plain string) object{
		chatRoute: func(plain string) object {
			call := object{"id": "1", "type": "function", "function": object{"name": "shot", "arguments": "{}"}}
			result := object{"role": "tool", "tool_call_id": "1", "content": []object{imagePart(plain)}}
			return greedyChat(question, object{"role": "assistant", "tool_calls": []object{call}}, result)
		},
		"/v1/messages": func(plain string) object {
			call := object{"type": "tool_use", "id": "1", "name": "shot", "input": object{}}
			block := object{"type": "image", "source": object{"type": "base64", "media_type": "image/png", "data": plain}}
			result := object{"type": "tool_result", "tool_use_id": "1", "content": []object{textPart("Here"), block}}
			return greedyChat(question, object{"role": "assistant", "content": []object{call}}, userWith(result))
		},
		"/v1/responses": func(plain string) object {
			call := object{"type": "function_call", "call_id": "1", "name": "shot", "arguments": "{}"}
			result := object{"type": "function_call_output", "call_id": "1", "output": []object{{"type": "input_image", "image_url": plain}}}
			return object{"input": []object{question, call, result}, "max_output_tokens": 4}
		},
		"/api/chat": func(plain string) object {
			call := object{"role": "assistant", "tool_calls": []object{{"function": object{"name": "shot", "arguments": object{}}}}}
			result := object{"role": "tool", "content": "Here", "images": []string{plain}}
			return object{"model": "seer", "messages": []object{question, call, result}, "stream": false, "options": object{"num_predict": 4}}
		},
	}
	shown := 0
	for route, request := range requests {
		shown++
		s.post(t, route, request(base64.StdEncoding.EncodeToString(noisePNG(uint64(shown))))).ok(t)
		equal(t, "the pictures encoded after "+route, s.metric(t, picturesEncoded), shown)
	}
}

func TestNoPictureIsReadTwice(t *testing.T) {
	t.Parallel()
	_, model, projector := writeSeer(t)
	flags := []string{"--mmproj", projector, "--cache-dir", t.TempDir()}
	s := startModel(t, model, flags...)
	shown := imagePart(dataURL(noisePNG(1)))
	first := userWith(shown, textPart("What?"))
	prompt := s.chat(t, greedyChat(first)).Usage.integer("prompt_tokens")
	second := greedyChat(first, object{"role": "assistant", "content": "Noise."}, userWith(textPart("Why?")))
	reply := s.chat(t, second)
	equal(t, "that the second turn finds the first", reply.cached() >= prompt, true)
	equal(t, "that another question finds the picture", s.chat(t, greedyChat(userWith(shown, textPart("Eh?")))).cached() > 80, true)
	equal(t, "that it is read again after other text", s.chat(t, greedyChat(userWith(textPart("See"), shown))).cached() < 80, true)
	equal(t, "the pictures encoded", s.metric(t, picturesEncoded), 1)
	equal(t, "that another picture is read", s.chat(t, greedyChat(userWith(imagePart(dataURL(noisePNG(2))), textPart("What?")))).cached() < 80, true)
	s.stop(t)

	s = startModel(t, model, flags...)
	restored := s.chat(t, second)
	equal(t, "the reply after a restart", restored.content(), reply.content())
	equal(t, "the cached tokens", restored.cached(), reply.Usage.integer("prompt_tokens")-1)
	equal(t, "the pictures encoded after a restart", s.metric(t, picturesEncoded), 0)
	s.stop(t)

	must(t, testmodel.WriteProjector(projector, "qwen2vl_merger", 2))
	equal(t, "that another projector reads it again", startModel(t, model, flags...).chat(t, second).cached() < 80, true)
}

func TestBadPicturesAreRefused(t *testing.T) {
	t.Parallel()
	s := startSeer(t)
	var fetched atomic.Bool
	file := noisePNG(1)
	site := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { fetched.Store(true) }))
	defer site.Close()
	path := writeFile(t, "picture.png", string(file))
	huge := slices.Clone(file)
	copy(huge[16:], "\x00\x01\x00\x00\x00\x01\x00\x00")
	binary.BigEndian.PutUint32(huge[29:], crc32.ChecksumIEEE(huge[12:29]))
	for url, cause := range map[string]string{
		site.URL + "/a.png":         "send the picture's data",
		path:                        "send the picture's data",
		"file://" + path:            "send the picture's data",
		dataURL(huge):               "65536 by 65536 pixels",
		dataURL(file[:len(file)/2]): "cut short",
		dataURL([]byte("%PDF-1.7")): "is not a PNG",
		"data:image/png;base64,**":  "base64",
	} {
		refusal := s.post(t, chatRoute, greedyChat(userWith(textPart("What?"), imagePart(url)))).refusal(t, http.StatusBadRequest)
		mentions(t, refusal.String(), cause, "messages[0].content[1]")
	}
	equal(t, "that the URL was fetched", fetched.Load(), false)
	many := slices.Repeat([]object{imagePart(dataURL(file))}, conversation.MaxImages+1)
	mentions(t, s.post(t, chatRoute, greedyChat(userWith(many...))).refusal(t, http.StatusBadRequest).String(), "limit of 512")
	mentions(t, s.post(t, chatRoute, greedyChat(userWith(many[:60]...))).refusal(t, http.StatusBadRequest).String(), "context_length_exceeded")
	equal(t, "the pictures encoded", s.metric(t, picturesEncoded), 0)
}

func TestListingsSayWhichModelsSee(t *testing.T) {
	t.Parallel()
	folder, _, _ := writeSeer(t)
	must(t, testmodel.WriteRandom(filepath.Join(folder, "blind.gguf"), "llama", 1))
	inputs := func(s *server, model string) string {
		return s.get(t, "/v1/models/"+model).ok(t).at("architecture.input_modalities").String()
	}
	showing := merged(greedyChat(userWith(imagePart(dataURL(noisePNG(1))), textPart("What?"))), object{"model": "seer"})

	s := startFolder(t, folder)
	equal(t, "the inputs", inputs(s, "seer")+inputs(s, "blind"), `["text","image"]["text"]`)
	s.chatStreamed(t, showing)
	mentions(t, s.post(t, "/api/show", object{"model": "seer"}).ok(t).at("capabilities").String(), "vision")

	s = startFolder(t, folder, "--no-mmproj")
	equal(t, "the inputs with --no-mmproj", inputs(s, "seer"), `["text"]`)
	mentions(t, s.post(t, chatRoute, showing).refusal(t, http.StatusBadRequest).text("message"), "reads only text")
}

func TestPicturesAsPillowWritesThem(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	runPython(t, "current", "picture_files.py", folder)
	paths, _ := filepath.Glob(filepath.Join(folder, "*")) // the pattern is valid
	equal(t, "the number of files", len(paths), 11)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			file, err := os.ReadFile(path)
			must(t, err)
			bitmap, err := picture.Decode(file, picture.MinSide)
			must(t, err)
			equal(t, "the size", fmt.Sprint(bitmap.Width, bitmap.Height), "96 64")
			for quarter, want := range [][3]int{{255, 0, 0}, {0, 255, 0}, {0, 0, 255}, {255, 255, 255}} {
				got := bitmap.RGB[3*((16+32*(quarter/2))*96+24+48*(quarter%2)):][:3]
				if max(distance(got[0], want[0]), distance(got[1], want[1]), distance(got[2], want[2])) > 6 {
					t.Errorf("quarter %d is %v, want %v", quarter, got, want)
				}
			}
		})
	}
}

func distance(got byte, want int) int { return max(int(got)-want, want-int(got)) }

func TestSmolVLMSees(t *testing.T) {
	t.Parallel()
	s := startReal(t, "HuggingFaceTB/SmolVLM-256M-Instruct", "--ctx-size", "2048")
	if strings.Contains(s.log(), "this build is slow") {
		t.Skip("the engine was built without vector instructions, and would take many minutes")
	}
	answers := parseJSON(t, runPython(t, "current", "see_pictures.py", s.URL))
	for _, dialect := range []string{"chat", "responses", "messages", "ollama_chat"} {
		for _, right := range []string{"red", "blue", "garden"} {
			mentions(t, strings.ToLower(answers.text(dialect+"."+right)), right)
		}
	}
	equal(t, "the pictures encoded", s.metric(t, picturesEncoded), 3)
}
