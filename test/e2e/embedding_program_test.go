package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"verbatim/internal/testmodel"
)

func TestAnotherModuleEmbedsTheServerWithItsOwnFormat(t *testing.T) {
	t.Parallel()
	program, cacheDir := filepath.Join(t.TempDir(), "embedding"), t.TempDir()
	runTool(t, "go", "build", "-C", filepath.Join(repoRoot, "test", "embedding"), fmt.Sprintf("-race=%t", underRace), "-o", program, ".")
	model := writeScript(t, testmodel.Script{Template: "{# → #}" + testmodel.ChatML, Replies: []testmodel.Reply{
		{Pieces: []string{"Looking \xe2\x86", "\x92get_weather", ` {"city": `, `"Oslo"}`}},
	}})
	s := launchProgram(t, program, nil, model, cacheDir)
	eventually(t, "the program listens", func() bool { return strings.HasSuffix(s.banner(), "\n") || s.hasExited() })
	s.URL = strings.TrimSpace(s.banner())

	body := asking("Weather?", object{"tools": []object{weatherFunction}})
	mentions(t, s.renderedPrompt(t, body), "You may write →get_weather")
	choice := s.chatBothWays(t, body).Choices[0]
	equal(t, "the reply", fmt.Sprint(choice.Content, choice.Calls, choice.Finish), `Looking [{call_arrow get_weather {"city": "Oslo"}}]tool_calls`)
	equal(t, "the name", s.get(t, "/v1/models").ok(t).text("data.0.id"), "embedded")

	s.signal(t, os.Interrupt)
	s.awaitLog(t, "closed", 1)
	if len(cacheFiles(t, cacheDir)) == 0 {
		t.Error("Close saved no prompt")
	}
	s.post(t, "/tokenize", object{"content": "freed"}).refusal(t, http.StatusServiceUnavailable)
	s.signal(t, os.Interrupt)
	equal(t, "the exit code", s.exitCode(t), 0)
}
