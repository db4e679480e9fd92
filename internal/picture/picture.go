// Package picture turns the picture files that people send into plain pixels. Only Go code reads those files.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	_ "image/gif" // registers the format
	_ "image/jpeg"
	_ "image/png"
	"math"

	"golang.org/x/image/draw"
	"golang.org/x/image/math/f64"
	_ "golang.org/x/image/webp" // registers the format
)

// Limits on one picture, well above real use.
const (
	MaxPixels = 1 << 26
	MaxAspect = 200
	// maxCostlyPixels is for progressive, CMYK and 16-bit files, whose decoders take up to 20 bytes for a pixel.
	maxCostlyPixels = 3 << 23
	// maxScans bounds how often a JPEG's decoder goes over the picture. Encoders write up to 18.
	maxScans = 64
)

const (
	// keptPixels is more than any projector looks at.
	keptPixels = 1 << 24
	// jpegPixelsPerByte is the most that a whole file can have, at one bit for each block.
	jpegPixelsPerByte = 8 * 64
	// MinSide is what projectors need of a picture to resize it.
	MinSide = 32
)

// ErrFormat is the error for a file that is no picture, or one of another format.
var ErrFormat = errors.New("is not a PNG, JPEG, GIF or WebP picture")

// Bitmap is an upright, opaque picture.
type Bitmap struct {
	Width, Height int
	RGB           []byte // three bytes a pixel, row after row
}

// Check decodes no pixel. Its errors, like Decode's, are worded to follow the picture's name.
func Check(file []byte) error {
	header, format, err := image.DecodeConfig(bytes.NewReader(firstFrame(file)))
	width, height := int64(header.Width), int64(header.Height)
	limit := int64(MaxPixels)
	colours := header.ColorModel
	if colours == color.CMYKModel || colours == color.RGBA64Model || colours == color.NRGBA64Model || countSegments(file, progressiveFrame) > 0 {
		limit = maxCostlyPixels
	}
	switch {
	case errors.Is(err, image.ErrFormat):
		return ErrFormat
	case err != nil:
		return unreadable(err)
	case width <= 0 || height <= 0:
		return errors.New("has no pixels")
	case width > limit/height:
		return fmt.Errorf("has %d by %d pixels, more than the limit of %d in all", width, height, limit)
	case max(width, height) > MaxAspect*min(width, height):
		return fmt.Errorf("has %d by %d pixels, and one side may be at most %d times the other", width, height, MaxAspect)
	case format == "jpeg" && width*height > jpegPixelsPerByte*int64(len(file)):
		return unreadable(errors.New("the file is too small for its pixels"))
	case countSegments(file, startOfScan) > maxScans:
		return fmt.Errorf("has more scans than the limit of %d", maxScans)
	}
	return nil
}

func unreadable(cause error) error {
	return fmt.Errorf("is a picture that is cut short, damaged or unsupported: %w", cause)
}

// Decode returns a file's first frame as a browser would show it on white. One whose shorter side is below minSide is
// enlarged.
func Decode(file []byte, minSide int) (*Bitmap, error) {
	if err := Check(file); err != nil {
		return nil, err
	}
	source, format, err := image.Decode(bytes.NewReader(firstFrame(file)))
	if err != nil {
		return nil, unreadable(err)
	}
	if source.Bounds().Empty() {
		return nil, errors.New("has no pixels")
	}
	if format == "webp" {
		widenRange(source)
	}
	return flatten(source, orientations[orientationOf(file)], minSide), nil
}

// orientations has, for each value of the EXIF tag, the matrix that sets a stored picture upright.
var orientations = [9][4]float64{
	1: {1, 0, 0, 1}, 2: {-1, 0, 0, 1}, 3: {-1, 0, 0, -1}, 4: {1, 0, 0, -1},
	5: {0, 1, 1, 0}, 6: {0, -1, 1, 0}, 7: {0, -1, -1, 0}, 8: {0, 1, -1, 0},
}

// flatten turns, scales and mixes with white in one pass.
func flatten(source image.Image, turn [4]float64, minSide int) *Bitmap {
	bounds := source.Bounds()
	width, height := float64(bounds.Dx()), float64(bounds.Dy())
	centerX, centerY := float64(bounds.Min.X)+width/2, float64(bounds.Min.Y)+height/2
	if turn[0] == 0 {
		width, height = height, width
	}
	scale := min(math.Ceil(float64(minSide)/min(width, height)), math.Sqrt(keptPixels/(width*height)))
	sampler := draw.NearestNeighbor
	if scale < 1 {
		sampler = draw.ApproxBiLinear
	}
	target := image.NewRGBA(image.Rect(0, 0, max(1, int(width*scale)), max(1, int(height*scale))))
	a, b, c, d := scale*turn[0], scale*turn[1], scale*turn[2], scale*turn[3]
	centered := f64.Aff3{a, b, width*scale/2 - a*centerX - b*centerY, c, d, height*scale/2 - c*centerX - d*centerY}
	draw.Draw(target, target.Rect, image.White, image.Point{}, draw.Src)
	if scale == 1 && turn == orientations[1] { // several times faster
		draw.Draw(target, target.Rect, source, bounds.Min, draw.Over)
	} else {
		sampler.Transform(target, centered, source, bounds, draw.Over, nil)
	}
	pixels := len(target.Pix) / 4
	for i := range pixels {
		copy(target.Pix[3*i:3*i+3], target.Pix[4*i:])
	}
	return &Bitmap{Width: target.Rect.Dx(), Height: target.Rect.Dy(), RGB: target.Pix[:3*pixels]}
}
