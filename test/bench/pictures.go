package main

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"image"
	"image/color"
	"image/draw"
	"image/png"

	"verbatim/models"
)

// seeing starts a server on the files of the real model that sees, which are fetched at the first need.
func (b *bench) seeing(start func(more ...string) starter) starter {
	return func(ctx context.Context) (*server, error) {
		model, err := models.Fetch(ctx, b.visionModel, b.results.progress)
		if err != nil {
			return nil, err
		}
		projector, err := models.FetchProjector(ctx, b.visionModel, b.results.progress)
		if err != nil {
			return nil, err
		}
		return start("--model", model, "--mmproj", projector)(ctx)
	}
}

// showingPicture returns a question about a new picture of a screenshot's size.
func (s *session) showingPicture() request {
	const width, height, boxes = 1280, 720, 12
	pixels := image.NewRGBA(image.Rect(0, 0, width, height))
	draw.Draw(pixels, pixels.Rect, image.White, image.Point{}, draw.Src)
	for range boxes {
		box := image.Rect(s.random.IntN(width), s.random.IntN(height), s.random.IntN(width), s.random.IntN(height))
		paint := color.RGBA{byte(s.random.Uint32()), byte(s.random.Uint32()), byte(s.random.Uint32()), 255}
		draw.Draw(pixels, box, image.NewUniform(paint), image.Point{}, draw.Src)
	}
	var file bytes.Buffer
	_ = png.Encode(&file, pixels) // a buffer takes all
	url := "data:image/png;base64," + base64.StdEncoding.EncodeToString(file.Bytes())
	r := s.request(4, message{"user", []map[string]any{
		{"type": "image_url", "image_url": map[string]string{"url": url}},
		{"type": "text", "text": "Describe this picture."},
	}})
	r.IgnoreEOS = true
	return r
}

// picture times one on an idle server, and another beside a stream.
func (s *session) picture() error {
	alone, err := s.chat(s.showingPicture())
	if err == nil {
		s.record(pictureWait, alone.wait())
	}
	stream := s.request(contextSize/2, message{"user", prosePrompt})
	stream.IgnoreEOS = true
	return errors.Join(err, s.interrupt(stream, s.showingPicture(), pictureSilence, pictureBesideWait))
}
