package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"verbatim/api"
)

// lastWords is the time that replies get to send their error event, after the drain.
const lastWords = 2 * time.Second

// serve listens first, so that a taken port fails at once and probes hear that the model is loading. It
// returns when ctx has ended and the server has shut down.
func serve(ctx context.Context, s *settings) error {
	listener, err := listen(s.host, s.port)
	if err != nil {
		return err
	}
	address := listener.Addr().(*net.TCPAddr)
	options := api.Options{
		APIKeys: s.apiKeys, Loopback: address.IP.IsLoopback(), ReasoningField: s.reasoningField,
		AllowHosts: append(s.allowHosts, s.host), AllowOrigins: s.allowOrigins,
	}
	var handler atomic.Pointer[http.Handler]
	handler.Store(new(api.Loading(options)))
	server := &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*handler.Load()).ServeHTTP(w, r) }),
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       10 * time.Minute,
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()

	model, err := load(ctx, s)
	if err != nil {
		return err
	}
	defer model.close()
	if !options.Loopback && len(s.apiKeys) == 0 {
		slog.Warn("listening beyond loopback without --api-key: anyone who can reach the port can use the model")
	}
	handler.Store(new(api.New(model.service, options)))
	fmt.Print(banner(model, address, len(s.apiKeys) > 0))

	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	slog.Info("shutting down", "drain", s.drain)
	if !drain(server, s.drain) {
		model.service.Abort()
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
