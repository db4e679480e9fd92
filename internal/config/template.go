package config

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"verbatim/internal/chat/prompt"
	"verbatim/models"
)

// Templates returns the source of the model's chat template, and of its separate one for tools, if it has one.
func (m *Model) Templates(info *models.Info) (plain, withTools string, err error) {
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
