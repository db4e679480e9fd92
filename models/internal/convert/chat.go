package convert

import (
	"encoding/json"
	"slices"
)

// ids is a token id, a list of them, or null.
type ids []int

func (i *ids) UnmarshalJSON(data []byte) error {
	if data[0] != '[' && string(data) != "null" {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]int)(i))
}

// tokenName is a token's text, which older files wrap in an object.
type tokenName string

func (n *tokenName) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		return json.Unmarshal(data, &struct{ Content *string }{(*string)(n)})
	}
	return json.Unmarshal(data, (*string)(n))
}

// templates is one chat template, or a list of named ones.
type templates []struct{ Name, Template string }

func (t *templates) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]struct{ Name, Template string })(t))
	}
	*t = templates{{Name: "default"}}
	return json.Unmarshal(data, &(*t)[0].Template)
}

// tokenizerConfig is tokenizer_config.json.
type tokenizerConfig struct {
	BOS       tokenName `json:"bos_token"`
	EOS       tokenName `json:"eos_token"`
	Padding   tokenName `json:"pad_token"`
	Templates templates `json:"chat_template"`
}

// generationConfig is generation_config.json.
type generationConfig struct {
	EOS           ids      `json:"eos_token_id"`
	Temperature   *float32 `json:"temperature"`
	TopP          *float32 `json:"top_p"`
	MinP          *float32 `json:"min_p"`
	RepeatPenalty *float32 `json:"repetition_penalty"`
	TopK          *int32   `json:"top_k"`
}

// planChat records how a conversation is written, sampled and ended.
func (p *Plan) planChat(c config, t *tokenizerFile) error {
	var settings tokenizerConfig
	var generation generationConfig
	if err := p.source.optional("tokenizer_config.json", &settings); err != nil {
		return err
	}
	if err := p.source.optional("generation_config.json", &generation); err != nil {
		return err
	}
	before, after, err := t.affixes()
	if err != nil {
		return err
	}
	valid := func(lists ...[]int) (all []int) {
		for _, id := range slices.Concat(lists...) {
			if id >= 0 && id < c.Vocabulary && !slices.Contains(all, id) {
				all = append(all, id)
			}
		}
		return all
	}
	ends := valid(after, t.find(string(settings.EOS)), generation.EOS, c.EOS)
	if len(ends) == 0 {
		return unsupported("a checkpoint that names no end-of-text token")
	}
	for i, name := range []string{"eos", "eot", "eom"}[:min(3, len(ends))] { // the engine stops at each
		p.setSpecial(name, ends[i])
	}
	// Left unset, the engine would take token 11 for the start of a text.
	p.setSpecial("bos", valid(before, t.find(string(settings.BOS)), c.BOS, ends)...)
	p.setSpecial("padding", t.find(string(settings.Padding))...)
	p.set("tokenizer.ggml.add_bos_token", before != nil)
	p.set("tokenizer.ggml.add_eos_token", after != nil)
	setSampling(p, "temp", generation.Temperature)
	setSampling(p, "top_p", generation.TopP)
	setSampling(p, "min_p", generation.MinP)
	setSampling(p, "penalty_repeat", generation.RepeatPenalty)
	setSampling(p, "top_k", generation.TopK)
	if c.Vision != nil { // a processor's template comes before its tokenizer's
		if err := p.source.optional("chat_template.json", &settings); err != nil {
			return err
		}
	}
	return p.planTemplates(settings.Templates)
}

func setSampling[T any](p *Plan, name string, value *T) {
	if value != nil {
		p.set("general.sampling."+name, *value)
	}
}

// planTemplates prefers a template's own file to the tokenizer's settings, as transformers does.
func (p *Plan) planTemplates(listed templates) error {
	for _, place := range []struct{ name, file, key string }{
		{"default", "chat_template.jinja", "tokenizer.chat_template"},
		{"tool_use", "additional_chat_templates/tool_use.jinja", "tokenizer.chat_template.tool_use"},
	} {
		text, err := p.source.read(place.file)
		if err != nil {
			return err
		}
		for _, template := range listed {
			if text == nil && template.Name == place.name {
				text = []byte(template.Template)
			}
		}
		if len(text) > 0 {
			p.set(place.key, string(text))
		}
	}
	return nil
}
