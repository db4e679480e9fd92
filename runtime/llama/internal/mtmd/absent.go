//go:build !pictures

package mtmd

import (
	"verbatim/internal/picture"
	"verbatim/internal/vision"
)

// Available tells whether this build can open a projector.
const Available = false

// Projector stands in for that of a build with the library.
type Projector struct{}

// Open always fails.
func Open(Options) *Projector { return nil }

// Close has nothing to free.
func (*Projector) Close() {}

// Cut always fails.
func (*Projector) Cut(*picture.Bitmap) vision.Cutting { return nil }
