package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// scrape returns the server's own samples, by name and labels, without their prefix.
func (s *server) scrape(t testing.TB) map[string]float64 {
	t.Helper()
	page := s.get(t, "/metrics")
	mentions(t, page.Header.Get("Content-Type"), "text/plain")
	samples := map[string]float64{}
	for line := range strings.Lines(string(page.Body)) {
		if sample, own := strings.CutPrefix(strings.TrimSpace(line), "verbatim_"); own {
			name, text, _ := strings.Cut(sample, " ")
			value, err := strconv.ParseFloat(text, 64)
			must(t, err)
			samples[name] = value
		}
	}
	return samples
}

func TestMetricsCountRequests(t *testing.T) {
	s := startScripted(t, agentScript())
	first, second := s.chat(t, asking("RESULT")), s.chat(t, asking("RESULT"))
	s.post(t, responsesRoute, "{").refusal(t, http.StatusBadRequest)
	s.post(t, "/made/up", nil).refusal(t, http.StatusNotFound)
	s.awaitLog(t, "route=", 4) // a request is counted before it is logged
	eventually(t, "the scheduler is idle", func() bool { return s.scrape(t)["sequences_running"] == 0 })
	samples, prompt := s.scrape(t), first.Usage.integer("prompt_tokens")
	equal(t, "the cached tokens", second.cached(), prompt-1)
	for name, want := range map[string]int{
		`requests_total{route="/v1/chat/completions",status="200"}`: 2,
		`requests_total{route="/v1/responses",status="400"}`:        1,
		`requests_total{route="none",status="404"}`:                 1,
		`request_errors_total{code="invalid_value"}`:                1,
		`cache_hit_tokens_total{tier="pool"}`:                       second.cached(),
		`cache_hit_tokens_total{tier="disk"}`:                       0,

		"prompt_tokens_total":                2 * prompt,
		"evaluated_prompt_tokens_total":      2*prompt - second.cached(),
		"completion_tokens_total":            2 * first.Usage.integer("completion_tokens"),
		"time_to_first_token_seconds_count":  2,
		"prompt_tokens_per_second_count":     2,
		"completion_tokens_per_second_count": 2,
		"pool_capacity_tokens":               4096,
	} {
		if got, reported := samples[name]; !reported || got != float64(want) {
			t.Errorf("%s is %v (reported: %t), want %d", name, got, reported, want)
		}
	}
	if used := samples["pool_used_tokens"]; used < float64(prompt) {
		t.Errorf("the pool holds %v tokens, after a prompt of %d", used, prompt)
	}

	manual, err := os.ReadFile(filepath.Join(repoRoot, "docs", "api.md"))
	must(t, err)
	for sample := range samples {
		name, _, _ := strings.Cut(sample, "{")
		if !strings.HasSuffix(name, "_sum") && !strings.HasSuffix(name, "_bucket") && !strings.Contains(string(manual), "`"+strings.TrimSuffix(name, "_count")) {
			t.Errorf("docs/api.md does not describe %s", name)
		}
	}
}

func TestMetricsShowTheQueueAndDrafts(t *testing.T) {
	s, _ := startBusy(t)
	s.stream(t, chatRoute, asking("RESULT", object{"stream": true})).next(t)
	eventually(t, "one sequence runs, one waits, and guesses at the endless reply have been accepted", func() bool {
		samples := s.scrape(t)
		accepted := samples["draft_accepted_tokens_total"]
		return samples["sequences_running"] == 1 && samples["sequences_waiting"] == 1 && 0 < accepted && accepted <= samples["draft_tokens_total"]
	})
}
