package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"verbatim/api"
	"verbatim/internal/config"
	"verbatim/internal/serving"
	"verbatim/models"
	"verbatim/server/internal/catalog"
	"verbatim/server/internal/front"
	"verbatim/server/internal/process"
	"verbatim/server/internal/worker"
)

// lastWords is the time that replies get to send their error event, after the drain.
const lastWords = 2 * time.Second

// Run is the server command, which alone can make its arguments; other programs use Open. It calls ready once
// the server answers.
func Run(ctx context.Context, command *config.Command, ready func(*net.TCPAddr, []serving.Model)) error {
	switch command.Task {
	case config.ListDevices:
		list, err := ask(command, command.Defaults, process.Question{})
		fmt.Print(list)
		return err
	case config.ShowToolFormat:
		return showToolFormats(ctx, command)
	case config.Work:
		return worker.Run(command.Version)
	default:
		return serve(ctx, command, ready)
	}
}

func ask(command *config.Command, settings config.Model, question process.Question) (string, error) {
	return process.Ask(process.Order{Version: command.Version, Question: &question, Settings: settings, Verbose: command.Verbose})
}

func newCatalog(ctx context.Context, command *config.Command) (*catalog.Catalog, error) {
	return catalog.New(ctx, command, func(ctx context.Context, settings config.Model) (model, projector string, err error) {
		model, err = models.FetchIf(ctx, settings.Hub, os.Stderr, func(architecture string) error {
			_, err := ask(command, settings, process.Question{Architecture: architecture})
			return err
		})
		if err != nil || settings.Projector.Off || settings.Projector.Named != "" {
			return model, "", err
		}
		if projector, err = models.FetchProjector(ctx, settings.Hub, os.Stderr); err != nil && ctx.Err() == nil {
			slog.Warn("the model reads only text, since its projector cannot be fetched", "error", err)
		}
		return model, projector, ctx.Err()
	})
}

// serve listens first, so that a taken port fails at once and probes hear that the model is loading. It
// returns when ctx has ended and the server has shut down.
func serve(ctx context.Context, command *config.Command, ready func(*net.TCPAddr, []serving.Model)) error {
	listener, err := listen(command.Host, command.Port)
	if err != nil {
		return err
	}
	address := listener.Addr().(*net.TCPAddr)
	options := api.Options{
		APIKeys: command.APIKeys, Loopback: address.IP.IsLoopback(),
		AllowHosts: append(command.AllowHosts, command.Host), AllowOrigins: command.AllowOrigins, NoPage: command.NoPage,
	}
	var handler atomic.Pointer[http.Handler]
	handler.Store(new(api.Loading(options)))
	server := &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*handler.Load()).ServeHTTP(w, r) }),
		ReadHeaderTimeout: 30 * time.Second,
		ConnState:         newIdleConnections(mostIdle()).track,
		IdleTimeout:       10 * time.Minute,
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()

	offer, err := newCatalog(ctx, command)
	if err != nil {
		return err
	}
	debug.FreeOSMemory() // of converting and of reading headers, which an idle front would keep for minutes
	workers, err := front.Start(ctx, command, offer)
	if errors.Is(err, context.Canceled) {
		return nil
	} else if err != nil {
		return err
	}
	defer workers.Close()
	if !options.Loopback && len(command.APIKeys) == 0 {
		slog.Warn("listening beyond loopback without --api-key: anyone who can reach the port can use the model")
	}
	handler.Store(new(api.Front(workers, options)))
	ready(address, workers.List())

	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	slog.Info("shutting down", "drain", command.Drain)
	if !drain(server, command.Drain) {
		workers.Abort()
		drain(server, lastWords)
	}
	return err
}

func listen(host string, port int) (net.Listener, error) {
	address := net.JoinHostPort(strings.Trim(host, "[]"), strconv.Itoa(port))
	listener, err := net.Listen("tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("cannot listen on %s: the port is already in use; choose another with --port", address)
	case err != nil:
		return nil, fmt.Errorf("cannot listen on %s: %w", address, err)
	}
	return listener, nil
}

// drain stops taking requests, and reports whether those in progress ended in time.
func drain(server *http.Server, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return server.Shutdown(ctx) == nil
}
