package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	loopback     = "127.0.0.1"
	startTimeout = 20 * time.Minute // the first start with the real model downloads it
	stopTimeout  = time.Minute
)

// server is something that answers chat requests: a process of ours, or a URL.
type server struct {
	url, model string
	process    *os.Process // nil for a URL
	exited     chan struct{}
	client     *http.Client // nil for the usual one
}

// command says how to start a server. It is given its port.
type command struct {
	program   string
	args, env func(port string) []string
	readyPath string
}

// start runs a command, appends its output to a log, and waits until it answers.
func (c command) start(ctx context.Context, logPath string) (*server, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(c.program, c.args(port)...)
	if c.env != nil {
		cmd.Env = c.env(port)
	}
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // so that stop reaches its children
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	s := &server{url: "http://" + net.JoinHostPort(loopback, port), model: modelName, process: cmd.Process, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // an early end shows as a failed request, and the log says why
		close(s.exited)
	}()
	if err := s.awaitReady(ctx, c.readyPath); err != nil {
		s.stop()
		return nil, fmt.Errorf("%s did not start: %w; %s ends: %s", c.program, err, logPath, lastLine(logPath))
	}
	return s, nil
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		return "", err
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

func lastLine(path string) string {
	data, _ := os.ReadFile(path)
	text := strings.TrimSpace(string(data))
	return text[strings.LastIndexByte(text, '\n')+1:]
}

func (s *server) awaitReady(ctx context.Context, path string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	probe, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url+path, nil)
	if err != nil {
		return err
	}
	for {
		if response, err := client.Do(probe); err == nil {
			response.Body.Close()
			if response.StatusCode == http.StatusOK {
				return nil
			}
		}
		select {
		case <-s.exited:
			return errors.New("it exited")
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// stop asks the process to end, waits, and then kills what is left of its group. It may be called again.
func (s *server) stop() {
	if s.process == nil {
		return
	}
	_ = s.process.Signal(syscall.SIGTERM)
	select {
	case <-s.exited:
	case <-time.After(stopTimeout):
	}
	_ = syscall.Kill(-s.process.Pid, syscall.SIGKILL)
	<-s.exited
	s.process = nil
}
