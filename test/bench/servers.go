package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// Settings that are equal for all servers.
const (
	modelName  = "benchmark"
	secondName = "second"
	slots      = 4
	// contextSize is what one request may use. It is the whole pool of Verbatim and llama-server, so that the long
	// prompt fills it. Ollama has no shared pool, and gets this much for each slot.
	contextSize = 4352
	cacheRAM    = 2048 // MiB

	temperature = 0.8
	topK        = 40
	topP        = 0.95
	minP        = 0.05
)

// starter starts a server, which its caller stops.
type starter func(context.Context) (*server, error)

// sharedArgs are the flags that Verbatim and llama-server spell alike.
func (b *bench) sharedArgs(port string, more ...string) []string {
	return append([]string{
		"--host", loopback, "--port", port, "--threads", strconv.Itoa(b.threads), "--parallel", strconv.Itoa(slots),
		"--ctx-size", strconv.Itoa(contextSize), "--cache-ram", strconv.Itoa(cacheRAM),
	}, more...)
}

func (b *bench) verbatim(more ...string) starter { return b.verbatimAt(b.server, more...) }

// verbatimAt uses the bundled engine, as the bare loop does, unless a flag names another.
func (b *bench) verbatimAt(program string, more ...string) starter {
	c := command{program: program, readyPath: "/health", args: func(port string) []string {
		return append(b.sharedArgs(port, more...), b.serverArgs...)
	}}
	c.env = func(string) []string { return append(os.Environ(), "TMPDIR="+b.sockets, "VERBATIM_ENGINE=bundled") }
	return func(ctx context.Context) (*server, error) { return c.start(ctx, b.logPath("verbatim")) }
}

func (b *bench) llamaServerPath() string {
	return cmp.Or(b.llamaProgram, filepath.Join(b.peers, "llama.cpp", "bin", "llama-server"))
}

func (b *bench) llamaServer(more ...string) starter {
	c := command{
		program: b.llamaServerPath(), readyPath: "/health",
		env: func(string) []string { return b.peerEnvironment() },
		args: func(port string) []string {
			return append(b.sharedArgs(port, more...), "--kv-unified", "--offline", "--top-k", fmt.Sprint(topK), "--min-p", fmt.Sprint(minP))
		},
	}
	return func(ctx context.Context) (*server, error) { return c.start(ctx, b.logPath("llama-server")) }
}

// peerEnvironment keeps the user's own settings and models away from a peer.
func (b *bench) peerEnvironment() []string {
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.scratch}
}

func (b *bench) ollamaPath() string { return filepath.Join(b.peers, "ollama", "bin", "ollama") }

// modelfile gives Ollama the same template and sampling as the others. Its default has a repeat penalty.
const modelfile = `FROM %s
TEMPLATE """{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER num_thread %d
PARAMETER num_ctx %d
PARAMETER top_k %d
PARAMETER min_p %g
PARAMETER repeat_penalty 1
`

func (b *bench) ollama() starter {
	environment := func(host string) []string {
		return append(append(b.peerEnvironment(), "OLLAMA_HOST="+host, "OLLAMA_NO_CLOUD=1", "OLLAMA_KEEP_ALIVE=-1",
			"OLLAMA_MODELS="+filepath.Join(b.scratch, "ollama"), "OLLAMA_NUM_PARALLEL="+strconv.Itoa(slots)), b.ollamaEnv...)
	}
	c := command{
		program: b.ollamaPath(), readyPath: "/api/version",
		args: func(string) []string { return []string{"serve"} },
		env:  func(port string) []string { return environment(loopback + ":" + port) },
	}
	imported := false
	return func(ctx context.Context) (*server, error) {
		s, err := c.start(ctx, b.logPath("ollama"))
		if err != nil || imported {
			return s, err
		}
		if err := b.importIntoOllama(ctx, environment(s.url)); err != nil {
			s.stop()
			return nil, err
		}
		imported = true
		return s, nil
	}
}

func (b *bench) importIntoOllama(ctx context.Context, environment []string) error {
	path := filepath.Join(b.scratch, "Modelfile")
	if err := os.WriteFile(path, fmt.Appendf(nil, modelfile, b.model, b.threads, contextSize, topK, minP), 0o600); err != nil {
		return err
	}
	create := exec.CommandContext(ctx, b.ollamaPath(), "create", modelName, "--file", path)
	create.Env = environment
	if output, err := create.CombinedOutput(); err != nil {
		return fmt.Errorf("ollama create: %w: %q", err, output[max(0, len(output)-300):])
	}
	flushWrites()
	return nil
}

// external is a server that someone else runs. Its URL may end in /v1.
func (b *bench) external(url string) starter {
	return func(context.Context) (*server, error) {
		return &server{url: strings.TrimSuffix(strings.TrimRight(url, "/"), "/v1"), model: b.urlModel}, nil
	}
}
