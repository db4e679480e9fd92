package ollama

import (
	"cmp"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"

	"verbatim/api/internal/openai"
	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
)

// The functions here translate a body. Faults are the body's Err.

func isStreamed(body wire.Object) bool { return body.Get("stream").BoolOr(true) }

// refuseMisplaced catches a body that was meant for another route, which would pass for a request to load the model.
func refuseMisplaced(body wire.Object, field, otherField, hint string) {
	if other := body.Get(otherField); other.Present() && !body.Get(field).Present() {
		other.Failf("%s", hint)
	}
}

// readStay reads keep_alive: seconds, or a duration such as 5m. A negative one means for ever.
func readStay(body wire.Object) *time.Duration {
	v := body.Get("keep_alive")
	text := string(v.Raw())
	if v.IsString() {
		text = strings.TrimSpace(v.Text())
	}
	if text == "" {
		return nil
	}
	stay, err := time.ParseDuration(text)
	if seconds, notNumber := strconv.ParseFloat(text, 64); notNumber == nil && !math.IsNaN(seconds) {
		const century = 100 * 365 * 24 * 3600
		stay, err = time.Duration(min(max(seconds, -1), century)*float64(time.Second)), nil
	}
	if err != nil {
		v.Failf("must be seconds, or a duration such as 5m, not %.40s", v.Raw())
	}
	return &stay
}

// readGeneration leaves out the options that size or place a model, num_ctx among them: those are the server's flags.
func readGeneration(body wire.Object) chat.Generation {
	options := body.Get("options").Object()
	generation := chat.Generation{
		Stop:         wire.Strings(options.Get("stop"), chat.MaxStops),
		Sampling:     wire.Sampling(options),
		Logprobs:     body.Get("logprobs").Bool(),
		Alternatives: wire.OrZero(body.Get("top_logprobs").Int(0, chat.MaxAlternatives)),
	}
	if limit := options.Get("num_predict").Int(-2, math.MaxInt); wire.OrZero(limit) > 0 {
		generation.MaxTokens = limit
	}
	return generation
}

// readFormat returns the schema of the answer, or nil.
func readFormat(v wire.Value) json.RawMessage {
	switch {
	case v.IsObject():
		return v.Raw()
	case !v.Present() || v.IsString() && v.Keyword() == "":
	case v.IsString() && v.Keyword() == "json":
		return chat.AnyObject
	default:
		v.Failf(`must be "json" or a JSON Schema, not %.40s`, v.Raw())
	}
	return nil
}

// readThink reads true, false or a level.
func readThink(request *chat.Request, v wire.Value) {
	if v.IsString() {
		switch level := v.Keyword(); level {
		case "low", "medium", "high", "max":
			request.Thinking.On = new(true)
			request.Thinking.Effort = level
			return
		case "true", "false":
		default:
			v.Failf("must be true, false, low, medium, high or max, not %.40s", v.Raw())
		}
	}
	request.Thinking.On = cmp.Or(v.OptionalBool(), request.Thinking.On)
}

// withImages puts a message's pictures before its text, or where that has an [img], as Ollama does. If the model does
// not see, they are treated as in chat completions.
func withImages(text string, images wire.Value, isQuestion bool) string {
	list := images.OneOrMany()
	if images.Images() == nil {
		if isQuestion && len(list) > 0 {
			images.Failf("holds an image, but the model reads only text")
		}
		return text + strings.Repeat("\n"+images.LeftOut("image"), len(list))
	}
	pieces := strings.SplitN(text, "[img]", len(list)+1)
	var leading string
	for i, image := range list {
		if i < len(pieces)-1 {
			pieces[i] += image.Image()
		} else {
			leading += image.Image()
		}
	}
	return leading + strings.Join(pieces, "")
}

// readShared reads what a chat has in common with a prompt that goes through the template.
func readShared(body wire.Object) *chat.Request {
	// Schemas that were written for Ollama count on it to allow no key that they do not declare.
	format := chat.AnswerFormat{Schema: readFormat(body.Get("format")), SchemaField: "format", DeclaredKeysOnly: true}
	request := &chat.Request{Images: body.Images(), AnswerFormat: format, Generation: readGeneration(body)}
	request.Thinking = wire.Thinking(body)
	readThink(request, body.Get("think"))
	return request
}

func readChat(body wire.Object) *chat.Request {
	request := readShared(body)
	request.InPieces = true
	request.PrefillIfOpen = true
	messages := body.Get("messages").List()
	for i, message := range messages {
		request.Messages = append(request.Messages, readMessage(message.Required().Object(), i == len(messages)-1))
	}
	for _, tool := range body.Get("tools").AtMost(chat.MaxTools) {
		request.Tools = append(request.Tools, readTool(tool.Required().Object()))
	}
	return request
}

func readMessage(object wire.Object, isLast bool) chat.Message {
	role := object.Get("role").Required()
	message := chat.Message{Role: role.Keyword()}
	message.Content = withImages(object.Get("content").Text(), object.Get("images"), isLast && message.Role != "tool")
	switch message.Role {
	case "system", "user":
	case "developer":
		message.Role = "system"
	case "tool":
		message.CallID = object.Get("tool_call_id").Text()
		message.Name = object.Get("tool_name").Or(object.Get("name")).Text()
	case "assistant":
		message.Reasoning = object.Get("thinking").Text()
		message.Calls = openai.ReadCalls(object.Get("tool_calls"))
	default:
		role.Failf("must be system, user, assistant or tool, not %.40s", role.Raw())
	}
	return message
}

func readTool(object wire.Object) chat.Tool {
	function := object.Get("function").Required().Object()
	name := wire.ToolName(function.Get("name"))
	return wire.NewTool(name, function.Get("description").Text(), readParameters(function.Get("parameters")), function.Get("strict").Bool())
}

// readParameters mends what the Go client writes for fields that were not set: an empty type, and null properties.
func readParameters(v wire.Value) json.RawMessage {
	schema := v.Object()
	kind := schema.Get("type")
	if kind.IsString() && kind.Text() == "" {
		schema = wire.Parse(wire.WithField(schema, "type", json.RawMessage(`"object"`))).Object()
	}
	if schema.Present() && !schema.Get("properties").Present() {
		return wire.WithField(schema, "properties", json.RawMessage("{}"))
	}
	return wire.Parameters(schema.Value)
}

// readPrompt returns a request if the prompt goes through the template, and otherwise a completion.
func readPrompt(body wire.Object) (*chat.Request, *chat.Completion) {
	request := readShared(body)
	prompt, suffix, system := body.Get("prompt").Text(), body.Get("suffix").Text(), body.Get("system")
	prompt = withImages(prompt, body.Get("images"), true)
	if template := body.Get("template"); template.Text() != "" {
		template.Failf("is not supported; send the finished prompt with raw, or start the server with --chat-template-file")
	}
	request.Preceding = wire.Tokens(body.Get("context"))
	if body.Get("raw").Bool() || suffix != "" {
		if system.Text() != "" || len(request.Preceding) > 0 || len(request.Images.List()) > 0 {
			body.Get("raw").Or(body.Get("suffix")).Failf("cannot be used with system, context or images")
		}
		return nil, &chat.Completion{Prompts: []chat.Input{{Text: prompt}}, Suffix: suffix, AnswerFormat: request.AnswerFormat, Generation: request.Generation}
	}
	if system.Text() != "" {
		request.Messages = []chat.Message{{Role: "system", Content: system.Text()}}
	}
	request.Messages = append(request.Messages, chat.Message{Role: "user", Content: prompt})
	request.KeepTokens = true
	return request, nil
}
