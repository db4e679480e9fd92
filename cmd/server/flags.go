package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"gopkg.in/ini.v1"

	"verbatim/internal/config"
)

// settings are the command line and the environment, checked.
type settings struct {
	config.Command
	sources
	fileKeys                                   []string
	listDevices, showToolFormat, version, help bool
}

func newFlagSet() *pflag.FlagSet {
	f := pflag.NewFlagSet("server", pflag.ContinueOnError)
	f.SortFlags = false
	f.SetOutput(io.Discard)
	return f
}

func (s *settings) flags() *pflag.FlagSet {
	f := newFlagSet()
	s.addSourceFlags(f)

	f.StringVar(&s.Host, "host", "127.0.0.1", "`address` to listen on")
	f.IntVar(&s.Port, "port", 8080, "port to listen on; 0 picks a free one")
	f.StringSliceVar(&s.APIKeys, "api-key", nil, "`keys` of which clients must send one")
	f.StringSliceVar(&s.AllowHosts, "allow-host", nil, "Host `names` to accept on loopback, or *")
	f.StringSliceVar(&s.AllowOrigins, "allow-origin", nil, "`origins` whose web pages may use the server, or *")

	f.BoolVar(&s.NoPage, "no-webui", false, "do not serve the chat page")
	hidden(f, s.addLlamaFlags)

	addModelFlags(f, &s.Defaults)

	f.DurationVar(&s.Drain, "drain-timeout", 5*time.Second, "time that replies get to finish after SIGTERM")
	f.BoolVarP(&s.Verbose, "verbose", "v", false, "also log the engine's messages and every probe")
	f.BoolVar(&s.listDevices, "list-devices", false, "print the devices and exit")
	f.BoolVar(&s.showToolFormat, "show-tool-format", false, "print how each model writes reasoning and tool calls, and exit")
	f.BoolVar(&s.version, "version", false, "print the version and exit")
	f.BoolVarP(&s.help, "help", "h", false, "print this help and exit")
	return f
}

func newSettings() *settings {
	return &settings{Command: config.Command{Defaults: config.DefaultModel()}}
}

func usage() string {
	return "Verbatim serves local GGUF models through the OpenAI, Anthropic and Ollama APIs.\n\n" +
		"  server --model path.gguf\n  server --hf ibm-granite/granite-4.0-350m\n  server --models-dir ~/.ollama\n\n" +
		newSettings().flags().FlagUsagesWrapped(120) +
		"\nEach flag is also an environment variable: --ctx-size is VERBATIM_CTX_SIZE. A flag wins over its variable.\n" +
		"llama-server's flags and LLAMA_ARG_ variables work too, where this server has what they ask for.\n"
}

func parseSettings(args []string, environment map[string]string) (*settings, error) {
	s := newSettings()
	if len(args) > 0 && args[0] == config.WorkerFlag {
		s.Task = config.Work
		return s, nil
	}
	flags := s.flags()
	args, err := respell(flags, args)
	if err != nil {
		return nil, err
	}
	if err := flags.Parse(args); err != nil {
		return nil, fmt.Errorf("%w (see --help)", err)
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q; name a model with --model or --hf", flags.Arg(0))
	}
	if s.help || s.version {
		return s, nil
	}
	if err := applyEnvironment(flags, environment); err != nil {
		return nil, err
	}
	if err := applyLlamaEnvironment(flags, environment); err != nil {
		return nil, err
	}
	if s.listDevices {
		s.Task = config.ListDevices
		return s, nil
	}
	if s.showToolFormat {
		s.Task = config.ShowToolFormat
	}
	if flags.Changed("api-key") && len(s.APIKeys) == 0 {
		s.APIKeys = []string{""} // which Check refuses
	}
	s.APIKeys = append(s.APIKeys, s.fileKeys...)
	if err := s.collectModels(flags); err != nil {
		return nil, err
	}
	return s, s.Check()
}

// collectModels gives each model its settings: those of the preset's [*], then the flags, then its own section's.
func (s *settings) collectModels(flags *pflag.FlagSet) (err error) {
	file := &preset{file: ini.Empty()}
	if s.preset != "" {
		if file, err = readPreset(s.preset); err != nil {
			return fmt.Errorf("--models-preset: %w", err)
		}
	}
	if err := file.applyToAll(&s.Defaults, flags); err != nil {
		return fmt.Errorf("--models-preset: %w", err)
	}
	if err := s.Defaults.Check(); err != nil {
		return err
	}
	if s.Models, err = s.namedModels(); err != nil {
		return err
	}
	if err := file.addModels(&s.Command); err != nil {
		return fmt.Errorf("--models-preset: %w", err)
	}
	return nil
}

func applyEnvironment(flags *pflag.FlagSet, environment map[string]string) (err error) {
	namedModel := slices.ContainsFunc(sourceFlags, flags.Changed)
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "VERBATIM_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := environment[name]
		overridden := flag.Changed || namedModel && slices.Contains(sourceFlags, flag.Name)
		if value == "" || overridden || flag.Name == "help" || flag.Name == "version" {
			return
		}
		if cause := flags.Set(flag.Name, value); cause != nil {
			err = fmt.Errorf("%s: %w", name, cause)
		}
	})
	return err
}
