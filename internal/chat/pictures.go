package chat

import (
	"context"

	"verbatim/internal/conversation"
	"verbatim/internal/vision"
)

// shownPicture stands for a picture where a prompt is shown as text, as it does in llama-server.
const shownPicture = "<__media__>"

// Sees reports whether the model reads pictures.
func (s *Service) Sees() bool { return s.config.Pictures != nil }

// readPictures gives up once they alone have so many tokens. It takes none of the turns to prepare, which many large
// pictures would keep from requests that have only text.
func (s *Service) readPictures(ctx context.Context, images *conversation.Images, limit int) (pictures []*vision.Picture, _ error) {
	tokens := 0
	for _, image := range images.List() {
		picture, err := s.config.Pictures.Read(ctx, image.File)
		if ctx.Err() != nil {
			return nil, AsError(context.Cause(ctx))
		} else if err != nil {
			return nil, Invalidf(image.Field, "%v", err)
		}
		pictures = append(pictures, picture)
		if tokens += len(picture.Tokens); tokens >= limit {
			return nil, tooLong("messages", tokens*len(images.List())/len(pictures), s.config.ContextSize)
		}
	}
	return pictures, nil
}

// shownPictures returns the pictures in the order of a prompt. One that the template has left out is an error,
// unless the assistant had it, whose earlier turns templates shorten.
func shownPictures(built rendered, images *conversation.Images, pictures []*vision.Picture) (shown []*vision.Picture, _ error) {
	if len(pictures) == 0 {
		return nil, nil
	}
	isShown := make([]bool, len(pictures))
	for _, index := range images.Split(built.Text()) {
		if index >= 0 {
			shown = append(shown, pictures[index])
			isShown[index] = true
		}
	}
	for _, message := range built.Turn.Messages {
		for _, index := range images.Split(message.Content) {
			if index >= 0 && !isShown[index] && message.Role != "assistant" {
				return nil, Invalidf(images.List()[index].Field, "the model's chat template leaves this picture out")
			}
		}
	}
	return shown, nil
}
