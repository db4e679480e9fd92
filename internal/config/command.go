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
	ShowToolFormat
	Work // hold one model for the front that started this process
)

// WorkerFlag is the first argument of a worker.
const WorkerFlag = "--worker"

// Command is the command line and the environment.
type Command struct {
	Task Task
	// Version is the program's. A front and its workers must have the same.
	Version string

	Host                              string
	Port                              int
	APIKeys, AllowHosts, AllowOrigins []string
	Drain                             time.Duration
	Verbose, NoPage                   bool

	// Defaults are the settings that the flags give every model.
	Defaults Model
	// Models are those that were named one by one, in order. Folders hold more.
	Models  []Model
	Folders []string
	// Presets replace the settings of the models that are offered under their names.
	Presets []Preset

	DefaultModel string // takes the names that no model has
	MaxLoaded    int    // zero for no limit
	MemoryMiB    int64  // for all loaded models; zero for what is free
}

// Preset is one model's own flags, applied to the Defaults.
type Preset struct {
	Name     string
	Settings Model
}

// Check returns the first setting that is out of range.
func (c *Command) Check() error {
	switch {
	case len(c.Models)+len(c.Folders) == 0:
		return errors.New("name a model, with --model FILE, --hf OWNER/REPO or --models-dir FOLDER (see --help)")
	case slices.Contains(c.APIKeys, ""):
		return errors.New("--api-key is empty")
	case c.Drain < 0:
		return errors.New("--drain-timeout must not be negative")
	}
	return cmp.Or(
		within("port", c.Port, 0, 65535),
		within("models-max", c.MaxLoaded, 0, most),
		within("models-memory", c.MemoryMiB, 0, most),
		c.Defaults.Check(),
	)
}
