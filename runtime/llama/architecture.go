package llama

import (
	"errors"
	"fmt"
	"os"

	"verbatim/internal/gguf"
)

// CheckArchitecture returns an error that wraps ErrTooNew if the engine does not know an architecture, and nil if
// it does or that cannot be told. The engine has no list, so it is given a file that holds only the name.
func CheckArchitecture(name string) error {
	file, err := os.CreateTemp("", "verbatim-*.gguf")
	if err != nil {
		return nil
	}
	defer os.Remove(file.Name())
	err = gguf.Write(file, []gguf.Field{{Key: "general.architecture", Value: name}}, nil)
	if errors.Join(err, file.Close()) != nil {
		return nil
	}
	model, err := Load(file.Name(), ModelOptions{DryRun: true})
	if err == nil {
		model.Close()
	} else if unknownArchitecture.MatchString(err.Error()) {
		return fmt.Errorf("%s does not know the architecture %.80q; %w", Name(), name, ErrTooNew)
	}
	return nil
}
