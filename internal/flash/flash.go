// Package flash decides whether a context uses flash attention. The binding asks on the dry run from which
// memory is planned, and again for the loaded model, so the two cannot follow different rules.
package flash

import (
	"errors"
	"fmt"
	"strings"
)

// Setting is the user's wish.
type Setting string

// The values of --flash-attn.
const (
	On   Setting = "on"
	Off  Setting = "off"
	Auto Setting = "auto"
)

// Facts are what the decision depends on.
type Facts struct {
	Setting            Setting
	KeyType, ValueType string // of the cache
	// GPUHasIt asks the engine about this model and cache. It is nil for a model on the CPU.
	GPUHasIt func() (bool, error)
	// OwnKernelFits reports whether our own kernel can compute the model's attention. Nil means no.
	OwnKernelFits func() bool
}

// Decide reports whether to use flash attention. The engine's own is slower on a CPU than attention without it.
func Decide(facts Facts) (bool, error) {
	quantized := strings.HasPrefix(facts.ValueType, "q")
	switch {
	case facts.Setting == Off && quantized:
		return false, errors.New("a quantized --cache-type-v needs flash attention")
	case facts.Setting == Off:
		return false, nil
	case facts.GPUHasIt != nil:
		has, err := facts.GPUHasIt()
		if err == nil && !has && quantized {
			err = fmt.Errorf("a quantized --cache-type-v needs flash attention, which the GPU lacks for this model with %s keys and %s values; "+
				"try one type for both, or f16", facts.KeyType, facts.ValueType)
		}
		return has, err
	case facts.Setting == On, quantized:
		return true, nil
	default:
		return facts.OwnKernelFits != nil && facts.OwnKernelFits(), nil
	}
}
