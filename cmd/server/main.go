// Command server serves local GGUF models through the OpenAI, Anthropic and Ollama APIs.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"verbatim/internal/config"
	"verbatim/internal/serving"
	"verbatim/runtime/llama"
	"verbatim/server"
)

// version is set by the Makefile.
var version = "development"

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", strings.Join(strings.Fields(err.Error()), " "))
		os.Exit(1)
	}
}

func run() error {
	environment := map[string]string{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		environment[name] = value
	}
	s, err := parseSettings(os.Args[1:], environment)
	switch {
	case err != nil:
		return err
	case s.help:
		fmt.Print(usage())
		return nil
	case s.version:
		fmt.Printf("Verbatim %s (%s, %s/%s)\nEngine: %s\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH, llama.Version())
		return nil
	}
	s.Version = version
	level := slog.LevelInfo
	if s.Verbose {
		level = slog.LevelDebug
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})))
	if os.Getenv("GOGC") == "" {
		// A worker's heap is mostly cached prompts, which are large and cost nothing to scan. At the default
		// setting their garbage could grow as large as the cache.
		debug.SetGCPercent(25)
	}
	if s.Task == config.Work { // only its front may stop it
		return server.Run(context.Background(), &s.Command, nil)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	return server.Run(ctx, &s.Command, func(address *net.TCPAddr, offered []serving.Model) {
		fmt.Print(banner(offered, address, len(s.APIKeys) > 0))
	})
}
