// Package flash decides whether a context uses flash attention. The memory plan asks before a model is loaded, and
// the binding when it makes the context, so the two cannot follow different rules.
package flash

import (
	"errors"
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
	Setting   Setting
	ValueType string // of the cache
	OnGPU     bool
	// OwnKernelFits reports whether our own kernel can compute the model's attention. Only a loaded model can
	// tell; where this is nil the answer is no, for which a plan leaves the most memory.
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
	case facts.Setting == On, quantized, facts.OnGPU:
		return true, nil
	default:
		return facts.OwnKernelFits != nil && facts.OwnKernelFits(), nil
	}
}
