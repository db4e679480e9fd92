package conversation

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"strconv"
	"strings"
)

// MaxImages is the most in one request, well above real use.
const MaxImages = 512

const indexDigits = 4

// Image is a picture's file, as a client sent it.
type Image struct {
	File  []byte
	Field string // its place in the request, for errors
}

// Images are those of one request. Each stands in its message's text as a marker: a secret number and its index. So
// it keeps its place however messages are joined or moved, passes through any template, and no client can write one.
// A nil list is empty.
type Images struct {
	secret string
	list   []Image
}

// NewImages returns an empty list.
func NewImages() *Images {
	const lowest = 1e18
	return &Images{secret: strconv.FormatInt(lowest+rand.Int64N(8*lowest), 10)}
}

// Add returns the image's marker.
func (m *Images) Add(image Image) string {
	m.list = append(m.list, image)
	return fmt.Sprintf("%s%0*d", m.secret, indexDigits, len(m.list)-1)
}

// List returns the images by index.
func (m *Images) List() []Image {
	if m == nil {
		return nil
	}
	return m.list
}

// IsMarker reports whether a text is one marker.
func (m *Images) IsMarker(text string) bool {
	return m != nil && len(text) == len(m.secret)+indexDigits && strings.HasPrefix(text, m.secret)
}

// Split yields each stretch of a text, with the index of the image that follows it. After the last that is -1.
func (m *Images) Split(text string) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for len(m.List()) > 0 {
			before, rest, _ := strings.Cut(text, m.secret)
			index, err := strconv.ParseUint(rest[:min(len(rest), indexDigits)], 10, 16)
			if err != nil || len(rest) < indexDigits || int(index) >= len(m.list) {
				break
			}
			if !yield(before, int(index)) {
				return
			}
			text = rest[indexDigits:]
		}
		yield(text, -1)
	}
}

// Replace returns a text with something else in place of each marker.
func (m *Images) Replace(text, with string) string {
	var stretches []string
	for stretch := range m.Split(text) {
		stretches = append(stretches, stretch)
	}
	return strings.Join(stretches, with)
}
