package e2e

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

const systemTokens = 400

var cachingArchitectures = []string{"llama", "gemma3", "mamba", "lfm2"}

// conversationOn returns a greedy request whose system prompt, of systemTokens, is its topic's own.
func conversationOn(topic int, turns ...string) object {
	random, system := rand.New(rand.NewPCG(uint64(topic), 0)), make([]byte, systemTokens)
	for i := range system {
		system[i] = byte('a' + random.IntN(26))
	}
	messages := []object{{"role": "system", "content": string(system)}}
	for i, text := range turns {
		messages = append(messages, object{"role": []string{"user", "assistant"}[i%2], "content": text})
	}
	return object{"messages": messages, "temperature": 0, "max_tokens": 4, "logprobs": true, "top_logprobs": 5}
}

// expectSameLogits compares the first token's, since rounding may send the rest of two replies apart.
func expectSameLogits(t *testing.T, got, want chatReply) {
	t.Helper()
	for i := range 5 {
		path := fmt.Sprintf("top_logprobs.%d.logprob", i)
		a, b := got.Choices[0].Logprobs[0].number(path), want.Choices[0].Logprobs[0].number(path)
		if b == 0 || math.Abs(a-b) > 0.03 {
			t.Errorf("alternative %d has the logprob %v, and %v without the cache", i, a, b)
		}
	}
}

func expectCached(t *testing.T, reply chatReply, lowest, highest int) {
	t.Helper()
	if cached := reply.cached(); cached < lowest || cached > highest {
		t.Errorf("%d tokens are cached, want from %d to %d", cached, lowest, highest)
	}
}

func expectHit(t *testing.T, reply chatReply) {
	t.Helper()
	expectCached(t, reply, systemTokens, reply.Usage.integer("prompt_tokens")-1)
}

func cacheFiles(t *testing.T, folder string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(folder, "*.kv"))
	must(t, err)
	return files
}

func TestConversationsInTurnAreReadOnce(t *testing.T) {
	t.Parallel()
	for _, architecture := range cachingArchitectures {
		t.Run(architecture, func(t *testing.T) {
			model := writeRandomModel(t, architecture, 1)
			s, fresh := startModel(t, model, "--parallel", "2", "--cache-ram", "64"), startModel(t, model)
			const topics, question = 4, "What is the first thing to do?"
			var known int
			for topic := range topics {
				first := s.chat(t, conversationOn(topic, question))
				expectCached(t, first, 0, 16)
				known = first.Usage.integer("prompt_tokens") - len("assistant\n") - 3
			}
			for topic := range topics {
				next := conversationOn(topic, question, "This.", "And then?")
				reply := s.chat(t, next)
				expectCached(t, reply, known, known+20)
				expectSameLogits(t, reply, fresh.chat(t, next))
			}
			expectHit(t, s.chat(t, conversationOn(0, "Another user's question")))
		})
	}
}

func TestChoicesReadTheirPromptOnce(t *testing.T) {
	t.Parallel()
	s := startModel(t, writeRandomModel(t, "llama", 1))
	prompt := s.chat(t, merged(conversationOn(0, "Hello"), object{"n": 8})).Usage.integer("prompt_tokens")
	s.awaitSequences(t, 0, 0)
	if read := s.metric(t, "verbatim_evaluated_prompt_tokens_total"); read < prompt || read > prompt+8 {
		t.Errorf("%d tokens were read for a prompt of %d", read, prompt)
	}
}

func TestCacheSurvivesARestart(t *testing.T) {
	t.Parallel()
	for _, architecture := range cachingArchitectures {
		t.Run(architecture, func(t *testing.T) {
			model, folder, body := writeRandomModel(t, architecture, 1), filepath.Join(t.TempDir(), "new", "cache"), conversationOn(0, "Hello")
			s := startModel(t, model, "--cache-dir", folder)
			first := s.chat(t, body)
			equal(t, "the tokens cached at first", first.cached(), 0)
			s.stop(t)
			for _, path := range append(cacheFiles(t, folder), folder) {
				info, err := os.Stat(path)
				must(t, err)
				equal(t, "what others may do with "+path, info.Mode().Perm()&0o077, 0)
			}
			for _, flags := range [][]string{nil, {"--parallel", "2", "--ctx-size", "1024", "--cache-ram", "0"}} {
				s = startModel(t, model, append(flags, "--cache-dir", folder)...)
				again := s.chat(t, body)
				expectHit(t, again)
				expectSameLogits(t, again, first)
				s.stop(t)
			}
		})
	}
}

func TestCacheFilesBelongToOneModelAndItsSettings(t *testing.T) {
	t.Parallel()
	model, folder := writeRandomModel(t, "llama", 1), t.TempDir()
	cached := func(model string, flags ...string) int {
		s := startModel(t, model, append(flags, "--cache-dir", folder)...)
		defer s.stop(t)
		return s.chat(t, conversationOn(0, "Hello")).cached()
	}
	cached(model)
	equal(t, "the tokens cached for another model", cached(writeRandomModel(t, "llama", 2)), 0)
	quantized := []string{"--cache-type-k", "q8_0", "--cache-type-v", "q8_0"}
	equal(t, "the tokens cached for another type", cached(model, quantized...), 0)
	if plain, small := cached(model), cached(model, quantized...); min(plain, small) < systemTokens {
		t.Errorf("sharing a folder leaves %d and %d tokens cached", plain, small)
	}
}

func TestDamagedCacheFileCostsOnlyAMiss(t *testing.T) {
	t.Parallel()
	flip := func(at func(size int) int) func([]byte) []byte {
		return func(content []byte) []byte {
			content[at(len(content))] ^= 0x40
			return content
		}
	}
	model, body := writeRandomModel(t, "llama", 1), conversationOn(0, "Hello")
	for name, damage := range map[string]func([]byte) []byte{
		"empty":         func([]byte) []byte { return nil },
		"cut":           func(content []byte) []byte { return content[:len(content)/2] },
		"zeroed":        func(content []byte) []byte { return make([]byte, len(content)) },
		"in the header": flip(func(int) int { return 50 }),
		"in the tokens": flip(func(int) int { return 500 }),
		"in the state":  flip(func(size int) int { return size / 2 }),
		"at the end":    flip(func(size int) int { return size - 1 }),
	} {
		t.Run(name, func(t *testing.T) {
			folder := t.TempDir()
			s := startModel(t, model, "--cache-dir", folder)
			first := s.chat(t, body)
			s.stop(t)
			files := cacheFiles(t, folder)
			equal(t, "the number of files", len(files), 1)
			content, err := os.ReadFile(files[0])
			must(t, err)
			must(t, os.WriteFile(files[0], damage(content), 0o600))

			s = startModel(t, model, "--cache-dir", folder)
			again := s.chat(t, body)
			equal(t, "the cached tokens", again.cached(), 0)
			expectSameLogits(t, again, first)
			s.stop(t)
			expectHit(t, startModel(t, model, "--cache-dir", folder).chat(t, body))
		})
	}
}

func TestKillCostsOnlyMisses(t *testing.T) {
	t.Parallel()
	model, folder := writeRandomModel(t, "llama", 1), t.TempDir()
	flags := []string{"--cache-dir", folder, "--parallel", "1", "--cache-ram", "0"}
	var first []chatReply
	for round := range 3 {
		s := startModel(t, model, flags...)
		ask := func() { first = append(first, s.chat(t, conversationOn(len(first), "Hello"))) }
		before := len(cacheFiles(t, folder))
		ask()
		ask() // each pushes the one before it to the disk
		eventually(t, "a file is written", func() bool { return len(cacheFiles(t, folder)) > before })
		for range round {
			ask()
		}
		s.kill()
	}
	// A kill rarely falls inside a write, so this is what it would leave.
	whole := cacheFiles(t, folder)[0]
	content, err := os.ReadFile(whole)
	must(t, err)
	must(t, os.WriteFile(whole+".part", content[:len(content)/2], 0o600))

	s := startModel(t, model, flags...)
	for topic, want := range first {
		again := s.chat(t, conversationOn(topic, "Hello"))
		expectSameLogits(t, again, want)
		if topic == 0 {
			expectHit(t, again)
		}
	}
}

func TestCacheFolderIsBoundedAndMayVanish(t *testing.T) {
	t.Parallel()
	model, folder := writeRandomModel(t, "llama", 1), t.TempDir()
	flags, notes := []string{"--cache-dir", folder, "--cache-disk", "1", "--parallel", "1", "--cache-ram", "0"}, filepath.Join(folder, "notes.txt")
	must(t, os.WriteFile(notes, []byte("The user's own"), 0o600))
	s := startModel(t, model, flags...)
	const topics = 20
	var last chatReply
	for topic := range topics {
		last = s.chat(t, conversationOn(topic, "Hello"))
	}
	s.stop(t)
	var total int64
	for _, path := range append(cacheFiles(t, folder), notes) {
		info, err := os.Stat(path)
		must(t, err)
		total += info.Size()
	}
	if total < 1<<19 || total > 1<<20 {
		t.Errorf("the folder holds %d bytes under a limit of 1 MiB", total)
	}

	s = startModel(t, model, flags...)
	expectHit(t, s.chat(t, conversationOn(topics-1, "Hello")))
	must(t, os.RemoveAll(folder))
	for _, topic := range []int{topics - 2, 0} {
		s.chat(t, conversationOn(topic, "Hello"))
	}
	expectSameLogits(t, s.chat(t, conversationOn(topics-1, "Hello")), last)
	s.stop(t)
}
