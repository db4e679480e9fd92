package wire

import (
	"encoding/base64"
	"errors"
	"net/url"
	"slices"
	"strings"

	"verbatim/internal/conversation"
	"verbatim/internal/picture"
)

// AcceptImages says that the request's model sees.
func (v Value) AcceptImages() { v.reading.images = conversation.NewImages() }

// Images returns the list that the request's pictures join as they are read, or nil if its model does not see.
func (v Value) Images() *conversation.Images { return v.reading.images }

// Join puts a gap between texts, but as in llama-server none beside a picture, which has its own marks.
func (v Value) Join(texts []string, gap string) string {
	var joined strings.Builder
	for i, text := range texts {
		if i > 0 && !v.Images().IsMarker(text) && !v.Images().IsMarker(texts[i-1]) {
			joined.WriteString(gap)
		}
		joined.WriteString(text)
	}
	return joined.String()
}

var imageTypes = []string{"image", "image_url", "input_image"}

// Picture returns the marker of a part that is a picture, in any dialect's form, if the model sees.
func (p Part) Picture() (marker string, seen bool) {
	if p.Images() == nil || !slices.Contains(imageTypes, p.Type) {
		return "", false
	}
	source := p.Get("image_url").Or(p.Get("source")).Or(p.Get("image")).Or(p.Value)
	if source.IsObject() {
		holder := source.Object()
		source = holder.Get("data").Or(holder.Get("file_id")).Or(holder.Get("url"))
	}
	return source.Image(), true
}

// Image reads a picture in base64, alone or in a data URL of whatever type, and returns its marker. It checks only the
// file's header. The model must see.
func (v Value) Image() (marker string) {
	if len(v.Images().List()) == conversation.MaxImages {
		v.Failf("is one picture more than the limit of %d", conversation.MaxImages)
	}
	text := strings.TrimSpace(v.Required().Text())
	if v.Err() != nil {
		return ""
	}
	header, payload, _ := strings.Cut(text, ",")
	isDataURL := strings.EqualFold(header[:min(len(header), len("data:"))], "data:")
	if isDataURL {
		text, _ = url.PathUnescape(payload) // an error leaves nothing, which is no picture
	}
	file, encodingErr := base64.RawStdEncoding.DecodeString(plainBase64.Replace(text))
	switch err := picture.Check(file); {
	case !isDataURL && (encodingErr != nil || errors.Is(err, picture.ErrFormat)):
		v.Failf("is not a PNG, JPEG, GIF or WebP picture in base64; the server fetches no URL and reads no file, so send the picture's data")
	case encodingErr != nil:
		v.Failf("is not valid base64: %v", encodingErr)
	case err != nil:
		v.Failf("%v", err)
	}
	return v.Images().Add(conversation.Image{File: file, Field: v.Path()})
}

// plainBase64 takes the alphabet for URLs, and any padding or wrapping.
var plainBase64 = strings.NewReplacer("-", "+", "_", "/", "=", "", " ", "", "\t", "")
