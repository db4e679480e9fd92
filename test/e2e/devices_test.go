package e2e

import (
	"fmt"
	"math"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"verbatim/internal/gguf"
	"verbatim/internal/testmodel"
)

// rpcServer is one of llama.cpp's, on loopback. It computes on the CPU, and is a GPU to the engine.
type rpcServer struct {
	*server
	address string
}

// startRPC starts a server at an address, or at a free one. It skips the test if the engine under test has none.
func startRPC(t *testing.T, address string) rpcServer {
	t.Helper()
	program := filepath.Join(os.Getenv("LLAMA_PREFIX"), "bin", "rpc-server")
	if !filepath.IsAbs(program) {
		program = filepath.Join(repoRoot, program)
	}
	if _, err := os.Stat(program); err != nil || !testmodel.EngineIsRecent {
		t.Skip("this needs a GPU, or an engine with llama.cpp's RPC server")
	}
	if address == "" {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		address = listener.Addr().String()
		must(t, listener.Close())
	}
	host, port, _ := net.SplitHostPort(address)
	remote := rpcServer{launchProgram(t, program, nil, "--host", host, "--port", port, "--threads", "1"), address}
	eventually(t, "the RPC server listens", func() bool {
		connection, err := net.Dial("tcp", address)
		return err == nil && connection.Close() == nil
	})
	return remote
}

// deviceFlags returns the flags that give a server a GPU: none if this machine has one, and otherwise an RPC server's.
func deviceFlags(t *testing.T) []string {
	t.Helper()
	list := launch(t, nil, "--list-devices")
	equal(t, "the exit code of --list-devices", list.exitCode(t), 0)
	if strings.Contains(list.banner(), "GPU 0") {
		return nil
	}
	return []string{"--rpc", startRPC(t, "").address}
}

// expectLikeTheCPU has conversations take turns on two slots, so that they are saved and restored, and compares
// the logprobs of each reply with those that the CPU gives the same text.
func expectLikeTheCPU(t *testing.T, s, cpu *server, tolerance float64) {
	t.Helper()
	texts := []string{"One: ", "Two, two: ", "Three, three, three: "}
	for turn := range 3 * len(texts) {
		text := &texts[turn%len(texts)]
		known := len(*text)
		*text += strings.Repeat("and more ", 5)
		reply := s.post(t, completionsRoute, merged(inLetters(12), object{"prompt": *text, "logprobs": 0})).ok(t)
		if cached := reply.integer("usage.prompt_tokens_details.cached_tokens"); turn >= len(texts) && cached < known-1 {
			t.Errorf("turn %d found %d tokens of %d", turn, cached, known)
		}
		*text += reply.text("choices.0.text")
		scored := cpu.post(t, completionsRoute, object{"prompt": *text, "echo": true, "logprobs": 0, "max_tokens": 0}).ok(t)
		got, want := reply.list("choices.0.logprobs.token_logprobs"), scored.list("choices.0.logprobs.token_logprobs")
		equal(t, "the number of logprobs", len(got), 12)
		for i, logprob := range want[len(want)-len(got):] {
			if near := math.Abs(got[i].value.(float64)-logprob.value.(float64)) <= tolerance; !near {
				t.Fatalf("turn %d, token %d: the logprob is %v, and on the CPU %v", turn, i, got[i], logprob)
			}
		}
	}
}

func TestLayersOnAGPUAgreeWithTheCPU(t *testing.T) {
	t.Parallel()
	// The logits spread by 2.5, and a wrong cache moves them by about 1. GPUs multiply in halves.
	const halves, quantized = 0.1, 0.5
	type placement struct {
		model, flags, banner string
		tolerance            float64
	}
	placements := []placement{
		{"llama", "", "3 of 3 layers\n", halves},
		{"llama", "--flash-attn off --ubatch-size 16", "3 of 3 layers\n", halves},
		{"llama", "--cache-type-k q8_0 --cache-type-v q8_0", "3 of 3 layers\n", quantized},
		{"llama", "--cache-type-k bf16 --cache-type-v f16", "3 of 3 layers\n", quantized},
		{"llama", `--override-tensor blk\.0\.ffn=CPU`, "3 of 3 layers; the rest on CPU", halves},
		{"Q4_K", "", "3 of 3 layers\n", quantized},
		{"Q4_K", "--gpu-layers 1", "1 of 3 layers; the rest on CPU", quantized},
		{"gemma3", "--gpu-layers 4", "4 of 7 layers; the rest on CPU", halves},
		{"lfm2", "", "5 of 5 layers\n", halves},
		{"qwen3moe", "--n-cpu-moe 3", "5 of 5 layers, without the experts of 3", halves},
	}
	if testmodel.EngineIsRecent {
		placements = append(placements, placement{"qwen35moe", "--cpu-moe", "without the experts of 4", halves}, placement{"gemma4", "", "7 of 7", halves})
	}
	for _, p := range placements {
		t.Run(p.model+" "+p.flags, func(t *testing.T) {
			devices := deviceFlags(t)
			path := filepath.Join(t.TempDir(), "random.gguf")
			if p.model == "Q4_K" {
				must(t, testmodel.WriteQuantized(path, gguf.Q4K))
			} else {
				path = writeRandomModel(t, p.model, 1)
			}
			s := startModel(t, path, slices.Concat(devices, strings.Fields(p.flags), []string{"--parallel", "2"})...)
			cpu := startModel(t, path, "--gpu-layers", "0")
			mentions(t, s.banner(), p.banner)
			if strings.Contains(s.banner(), "the rest on") {
				equal(t, "our kernels beside the GPU", strings.Contains(s.banner(), "kernels"), strings.Contains(cpu.banner(), "kernels"))
			}
			expectLikeTheCPU(t, s, cpu, p.tolerance)
		})
	}
}

func TestOneModelOverTwoRPCServers(t *testing.T) {
	t.Parallel()
	first, second := startRPC(t, ""), startRPC(t, "")
	path := writeRandomModel(t, "gemma3", 1)
	s := startModel(t, path, "--rpc", first.address+","+second.address, "--tensor-split", "1,1", "--speculate=false")
	mentions(t, s.banner(), first.address, second.address, "7 of 7 layers")
	question := asking("Hello", inLetters(60))
	alone := startModel(t, path, "--gpu-layers", "0", "--own-kernels=false", "--flash-attn", "on", "--speculate=false").chat(t, question).content()
	equal(t, "the greedy reply", s.chat(t, question).content(), alone)

	// While it computes, and then while it is idle.
	stream := s.stream(t, chatRoute, merged(asking("Go on", inLetters(4000)), object{"stream": true}))
	events := []sseEvent{stream.next(t), stream.next(t)}
	for _, remote := range []*rpcServer{&second, &first} {
		remote.kill()
		if events != nil {
			mentions(t, expectFailedStream(t, chatRoute, append(events, stream.rest(t)...)), "has died")
			events = nil
		}
		eventually(t, "the health shows it", func() bool { return s.get(t, "/health").Status != http.StatusOK })
		refused := s.post(t, chatRoute, question)
		mentions(t, fmt.Sprint(refused.Status/100, parseJSON(t, refused.Body).text("error.message")), "5", remote.address)
		*remote = startRPC(t, remote.address)
		eventually(t, "it has recovered", func() bool { return s.post(t, chatRoute, question).Status == http.StatusOK })
		equal(t, "the reply after recovery", s.chat(t, question).content(), alone)
	}
}

func TestRPCThatCannotWorkSaysWhy(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0") // as a server that is busy with another client
	must(t, err)
	defer silent.Close()
	s := launch(t, nil, "--model", writeScript(t, splitEmoji), "--port", "0", "--rpc", silent.Addr().String())
	equal(t, "the exit code", s.exitCode(t), 1)
	if log := s.log(); !strings.Contains(log, "has no RPC back end; `make engine") && !strings.Contains(log, "does not answer") {
		t.Errorf("the log is %q", log)
	}
}
