package config

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"verbatim/internal/chat"
	"verbatim/internal/chat/prompt"
	"verbatim/models"
)

// Service returns all of a service's settings that need no engine.
func (m *Model) Service(info *models.Info) (service chat.Config, err error) {
	own, file := m.Sampling, info.Sampling
	service = chat.Config{
		Name: cmp.Or(m.Name, NameOf(info.Files[0])), Info: info, Kind: info.Kind, Architecture: info.Architecture,
		ToolParser: m.ToolParser, Variables: m.TemplateVariables, KeepAlive: m.KeepAlive, System: m.System, Stop: m.Stop,
		ThinkingBudget: new(m.ReasoningBudget),
		Sampling: chat.Sampling{
			Temperature:   cmp.Or(own.Temperature, file.Temperature),
			TopP:          cmp.Or(own.TopP, file.TopP),
			MinP:          cmp.Or(own.MinP, file.MinP),
			TopK:          cmp.Or(own.TopK, file.TopK),
			RepeatPenalty: cmp.Or(own.RepeatPenalty, file.RepeatPenalty),
			RepeatLastN:   cmp.Or(own.RepeatLastN, file.RepeatLastN),
		},
	}
	service.Template, service.ToolTemplate, err = m.templates(info)
	return service, err
}

// templates returns the source of the model's chat template, and of its separate one for tools, if it has one.
func (m *Model) templates(info *models.Info) (plain, withTools string, err error) {
	if m.TemplateFile == "" {
		return cmp.Or(info.ChatTemplate, prompt.ChatML), info.ToolTemplate, nil
	}
	source, err := os.ReadFile(m.TemplateFile)
	if err != nil {
		return "", "", fmt.Errorf("--chat-template-file: %w", err)
	}
	// Jinja itself reads CRLF as LF.
	plain = strings.ReplaceAll(strings.TrimPrefix(string(source), "\uFEFF"), "\r\n", "\n")
	if strings.TrimSpace(plain) == "" {
		return "", "", fmt.Errorf("--chat-template-file: %s is empty", m.TemplateFile)
	}
	return plain, "", nil
}
