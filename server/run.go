package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"verbatim/api"
	"verbatim/internal/config"
	"verbatim/internal/serving"
	"verbatim/models"
	"verbatim/server/internal/loader"
)

// lastWords is the time that replies get to send their error event, after the drain.
const lastWords = 2 * time.Second

// Run is the server command, which alone can make its arguments; other programs use Open. It calls ready once
// the server answers.
func Run(ctx context.Context, command *config.Command, ready func(*net.TCPAddr, []serving.Model)) error {
	if command.Task == config.ListDevices {
		return loader.ListDevices(&command.Defaults)
	}
	return serve(ctx, command, ready)
}

func load(ctx context.Context, settings config.Model) (_ *loader.Model, err error) {
	if settings.Hub != "" {
		if settings.Path, err = models.Fetch(ctx, settings.Hub, os.Stderr); err != nil {
			return nil, err
		}
	}
	plan, err := loader.NewPlan(settings)
	if err != nil {
		return nil, err
	}
	return plan.Load()
}

// serve listens first, so that a taken port fails at once and probes hear that the model is loading. It
// returns when ctx has ended and the server has shut down.
func serve(ctx context.Context, s *config.Command, ready func(*net.TCPAddr, []serving.Model)) error {
	listener, err := listen(s.Host, s.Port)
	if err != nil {
		return err
	}
	address := listener.Addr().(*net.TCPAddr)
	options := api.Options{
		APIKeys: s.APIKeys, Loopback: address.IP.IsLoopback(), ReasoningField: s.Defaults.ReasoningField,
		AllowHosts: append(s.AllowHosts, s.Host), AllowOrigins: s.AllowOrigins,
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

	model, err := load(ctx, s.Defaults)
	if err != nil {
		return err
	}
	defer model.Stop()
	if !options.Loopback && len(s.APIKeys) == 0 {
		slog.Warn("listening beyond loopback without --api-key: anyone who can reach the port can use the model")
	}
	handler.Store(new(api.New(model.Service, options)))
	ready(address, []serving.Model{{Name: model.Service.Name(), Info: model.Info, Loaded: model.Loaded}})

	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	slog.Info("shutting down", "drain", s.Drain)
	if !drain(server, s.Drain) {
		model.Service.Abort()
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
