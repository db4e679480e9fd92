package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"

	"verbatim/internal/chat"
	"verbatim/internal/chat/prompt"
	"verbatim/models"
)

// Service returns all of a service's settings that need no engine.
func (m *Model) Service(info *models.Info) (service chat.Config, err error) {
	if m.Pooling != "" && (info.Kind == models.Generative || (m.Pooling == "rank") != (info.Kind == models.Reranking)) {
		return service, fmt.Errorf("--pooling %s does not suit the model, whose file says that it is for %s", m.Pooling, info.Kind)
	}
	own, file := m.Sampling, info.Sampling
	service = chat.Config{
		Name: cmp.Or(m.Name, NameOf(info.Files[0])), Info: info, Kind: info.Kind, Architecture: info.Architecture, Slots: m.Parallel,
		ToolParser: m.ToolParser, Variables: m.TemplateVariables, KeepAlive: m.KeepAlive, System: m.System, Stop: m.Stop,
		ThinkingBudget: new(m.ReasoningBudget), HideSchema: m.HideSchema, MaxTokens: m.MaxTokens, Sampling: m.Defaults,
	}
	s := &service.Sampling
	s.Temperature = cmp.Or(s.Temperature, own.Temperature, file.Temperature)
	s.TopP = cmp.Or(s.TopP, own.TopP, file.TopP)
	s.MinP = cmp.Or(s.MinP, own.MinP, file.MinP)
	s.TopK = cmp.Or(s.TopK, own.TopK, file.TopK)
	s.RepeatPenalty = cmp.Or(s.RepeatPenalty, own.RepeatPenalty, file.RepeatPenalty)
	s.RepeatLastN = cmp.Or(s.RepeatLastN, own.RepeatLastN, file.RepeatLastN)
	if m.DefaultStop != nil {
		service.Stop = m.DefaultStop
	}
	if m.Thinking != nil {
		service.Variables = prompt.Variables{"enable_thinking": json.RawMessage(strconv.FormatBool(*m.Thinking))}
		maps.Copy(service.Variables, m.TemplateVariables)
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
	if template, err := prompt.Compile(plain, "", ""); err == nil && template.IgnoresMessages() { // the service reports the other fault
		return "", "", fmt.Errorf("--chat-template-file: %s is no Jinja template for messages: its prompt lacks what the user says", m.TemplateFile)
	}
	return plain, "", nil
}
