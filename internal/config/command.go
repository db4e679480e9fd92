package config

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

// Task is what a command line asks for.
type Task int

// The tasks.
const (
	Serve Task = iota
	ListDevices
)

// Command is the command line and the environment.
type Command struct {
	Task Task

	Host                              string
	Port                              int
	APIKeys, AllowHosts, AllowOrigins []string
	Drain                             time.Duration
	Verbose                           bool

	// Defaults are the settings that the flags give every model.
	Defaults Model
}

// Check returns the first setting that is out of range.
func (c *Command) Check() error {
	switch {
	case (c.Defaults.Path == "") == (c.Defaults.Hub == ""):
		return errors.New("name one model, with --model FILE or --hf OWNER/REPO (see --help)")
	case slices.Contains(c.APIKeys, ""):
		return errEmptyKey
	case c.Drain < 0:
		return errors.New("--drain-timeout must not be negative")
	}
	return cmp.Or(within("port", c.Port, 0, 65535), c.Defaults.Check())
}

var errEmptyKey = errors.New("--api-key is empty")
