// Package hub downloads files from a Hugging Face hub into the cache that huggingface_hub uses.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// ErrUnavailable marks a hub that refuses, cannot be reached, or may not be asked.
var ErrUnavailable = errors.New("not available from the hub")

// Client is a hub and the cache of its files.
type Client struct {
	Endpoint *url.URL
	Token    string
	Cache    string
	Offline  bool
	Stall    time.Duration // how long the hub may send nothing
	Backoff  time.Duration // the first wait between attempts, which then doubles
	Progress io.Writer

	reached atomic.Bool // the hub has taken a connection
}

// FromEnvironment configures a client by huggingface_hub's variables. Progress may be nil.
func FromEnvironment(progress io.Writer) (*Client, error) {
	address := strings.TrimRight(cmp.Or(variable("HF_ENDPOINT"), "https://huggingface.co"), "/")
	endpoint, err := url.Parse(address)
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "https" && endpoint.Scheme != "http" {
		return nil, errors.New("HF_ENDPOINT is not an http:// or https:// address")
	}
	c := &Client{
		Endpoint: endpoint,
		Token:    cmp.Or(variable("HF_TOKEN"), variable("HUGGING_FACE_HUB_TOKEN")),
		Cache:    cmp.Or(pathVariable("HF_HUB_CACHE"), pathVariable("HUGGINGFACE_HUB_CACHE"), underHome("hub")),
		Offline:  slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(variable("HF_HUB_OFFLINE"))),
		Stall:    30 * time.Second,
		Backoff:  250 * time.Millisecond,
		Progress: progress,
	}
	if c.Cache == "" {
		return nil, errors.New("there is no home directory to keep models in: set HF_HOME")
	}
	c.Cache, err = filepath.Abs(c.Cache)
	if err != nil {
		return nil, err
	}
	if c.Token == "" {
		saved, _ := os.ReadFile(cmp.Or(pathVariable("HF_TOKEN_PATH"), underHome("token"))) // most people have none
		c.Token = strings.TrimSpace(string(saved))
	}
	if seconds, err := strconv.ParseInt(variable("HF_HUB_DOWNLOAD_TIMEOUT"), 10, 32); err == nil && seconds > 0 {
		c.Stall = time.Duration(seconds) * time.Second
	}
	if progress == nil {
		c.Progress = io.Discard
	}
	return c, nil
}

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// pathVariable expands ~ and $NAME, as huggingface_hub does.
func pathVariable(name string) string {
	path := os.Expand(variable(name), func(inner string) string { return cmp.Or(os.Getenv(inner), "$"+inner) })
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}

// underHome returns a path in Hugging Face's own folder, or "" where there is none.
func underHome(name string) string {
	if home := pathVariable("HF_HOME"); home != "" {
		return filepath.Join(home, name)
	}
	if cache := pathVariable("XDG_CACHE_HOME"); cache != "" {
		return filepath.Join(cache, "huggingface", name)
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".cache", "huggingface", name)
	}
	return ""
}

// transientError is a failure that another attempt may not meet.
type transientError struct {
	error
	wait        time.Duration // that the hub asked for
	advanced    bool          // the attempt got further than any before it
	unreachable bool          // no connection was made
}

// retry repeats an action until it ends in anything but a transientError, or stops getting anywhere. A hub that
// fails gets half a minute to recover, and one that limits the rate gets its five-minute window. A machine that
// has never reached the hub is likely offline, and is told so within seconds.
func (c *Client) retry(ctx context.Context, action func() error) error {
	const attempts, attemptsOffline, longestWait = 8, 5, 6 * time.Minute
	for failures := 1; ; failures++ {
		err := action()
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		transient, ok := errors.AsType[*transientError](err)
		if !ok || !transient.unreachable {
			c.reached.Store(true)
		}
		if !ok {
			return err
		}
		if transient.advanced {
			failures = 1
		}
		if failures >= attempts || failures >= attemptsOffline && !c.reached.Load() || transient.wait > longestWait {
			return fmt.Errorf("%w: %w", ErrUnavailable, transient.error)
		}
		wait := max(c.Backoff<<(failures-1), transient.wait)
		if wait > 3*time.Second {
			fmt.Fprintf(c.Progress, "Trying again in %v: %v\n", wait, transient.error)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
