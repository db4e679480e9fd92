package wire

import (
	"fmt"
	"slices"
	"strings"
)

// Parts returns the parts of a message's content. A string, alone or in the array, stands for a text part.
func Parts(content Value) []Part {
	var parts []Part
	for _, item := range content.OneOrMany() {
		switch {
		case item.IsString():
			parts = append(parts, Part{Object: Object{Value: item}, Type: "text"})
		case item.Required().is(item.IsObject(), "a string or an object with a type"):
			part := Part{Object: item.Object()}
			part.Type = part.Get("type").Keyword()
			if part.Type == "" || part.Type == "input_text" || part.Type == "output_text" {
				part.Type = "text"
			}
			parts = append(parts, part)
		}
	}
	return parts
}

// Part is one part of a message's content. Its Type is "text" for every spelling of that.
type Part struct {
	Object
	Type string
}

// Text reads a text part.
func (p Part) Text() string {
	if p.IsString() {
		return p.Value.Text()
	}
	return p.Get("text").Required().Text()
}

// Refuse records that the model cannot read the part.
func (p Part) Refuse() { p.Failf("has the type %.40q, but the model reads %s", p.Type, p.readable()) }

func (v Value) readable() string {
	if v.Images() != nil {
		return "only text and pictures"
	}
	return "only text"
}

// media are the types of part that hold something other than text, in any dialect.
var media = strings.Fields("image image_url input_image audio audio_url input_audio video video_url input_video file input_file document container_upload")

// StandIn returns the text for a part that has none: a picture's marker, or a note if the model cannot read it. An agent
// cannot take that out of its history, so an error would end the conversation for good. A type that is not known is a
// fault all the same.
func (p Part) StandIn() string {
	if marker, seen := p.Picture(); seen {
		return marker
	}
	if !slices.Contains(media, p.Type) {
		p.Refuse()
	}
	return p.LeftOut(p.Type)
}

// LeftOut tells the model that it is not shown something.
func (v Value) LeftOut(what string) string {
	return fmt.Sprintf("[%.40s left out: this model reads %s]", what, v.readable())
}

// ResultText reads what a tool returned. A part that textOf cannot read, of whatever type, is a Picture or LeftOut.
func ResultText(content Value, textOf func(Part) (string, bool)) string {
	if !content.IsString() && !areParts(content.OneOrMany()) {
		return string(content.Raw()) // a result that the client did not turn into a string
	}
	var texts []string
	for _, part := range Parts(content) {
		text, readable := textOf(part)
		if !readable {
			text, readable = part.Picture()
		}
		if !readable {
			text = part.LeftOut(part.Type)
		}
		texts = append(texts, text)
	}
	return content.Join(texts, "\n")
}

// partTypes are the types of part that a tool's result may hold, in any dialect.
var partTypes = map[string]bool{
	"text": true, "input_text": true, "output_text": true, "image": true, "input_image": true, "image_url": true,
	"input_audio": true, "input_file": true, "document": true, "search_result": true, "tool_reference": true,
}

func isPart(v Value) bool {
	if !v.IsObject() {
		return false
	}
	kind := v.Object().Get("type")
	return kind.IsString() && partTypes[kind.Keyword()]
}

// areParts tells a list of parts from a list of data. One known part is enough, so that a new type is no error.
func areParts(items []Value) bool {
	known := len(items) == 0
	for _, item := range items {
		if !item.IsString() && !item.IsObject() {
			return false
		}
		known = known || isPart(item)
	}
	return known
}
