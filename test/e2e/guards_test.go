package e2e

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
)

// The names in these tests are only header values: every connection goes to 127.0.0.1.

func TestHostAndOriginOnLoopback(t *testing.T) {
	t.Parallel()
	s := startScripted(t, splitEmoji, "--allow-host", "llm.test", "--allow-origin", "https://app.test/")
	mentions(t, s.URL, "http://127.0.0.1:")
	for header, values := range map[string]map[string]bool{
		"Host": {
			"localhost": true, "LOCALHOST:8080": true, "127.0.0.1": true, "[::1]:8080": true, "llm.test:8080": true,
			"other.test": false, "localhost.other.test": false, "127.0.0.1.other.test": false, "sub.llm.test": false, "app.test": false,
		},
		"Origin": {
			"http://localhost:3000": true, s.URL: true, "https://app.test": true,
			"https://other.test": false, "null": false, "http://app.test": false, "https://app.test.other.test": false,
			"http://localhost.other.test": false, "http://localhost@other.test": false, "https://llm.test": false, "::": false,
		},
	} {
		for value, accepted := range values {
			t.Run(header+" "+value, func(t *testing.T) {
				r := s.post(t, chatRoute, asking("Hello"), header, value)
				allowed := ""
				if !accepted {
					mentions(t, r.refusal(t, http.StatusForbidden).text("message"), "--allow-"+strings.ToLower(header))
				} else if r.ok(t); header == "Origin" {
					allowed = value
				}
				equal(t, "the allowed origin", r.Header.Get("Access-Control-Allow-Origin"), allowed)
			})
		}
	}
	s.get(t, "/v1/models", "Host", "other.test", "Origin", "http://other.test").refusal(t, http.StatusForbidden)

	open := startScripted(t, splitEmoji, "--allow-host", "*", "--allow-origin", "*")
	open.get(t, "/v1/models", "Host", "other.test", "Origin", "https://third.test").ok(t)
}

func TestAPIKeyGuardsAllButHealth(t *testing.T) {
	t.Parallel()
	s := startScripted(t, splitEmoji, "--api-key", "first-key,second-key")
	s.get(t, "/health").ok(t)
	for route, method := range map[string]string{
		chatRoute: "POST", "/chat/completions": "POST", "/tokenize": "POST", "/detokenize": "POST", "/apply-template": "POST",
		"/v1/models": "GET", "/v1/models/health": "GET", "/metrics": "GET", "/health/../v1/models": "GET", "/absent": "GET",
	} {
		refused := s.send(t, method, route, asking("Hello"))
		equal(t, route+"'s code", refused.refusal(t, http.StatusUnauthorized).text("code"), "invalid_api_key")
		equal(t, route+"'s WWW-Authenticate", refused.Header.Get("WWW-Authenticate"), "Bearer")
	}
	for value, status := range map[string]int{
		"Bearer first-key": 200, "bearer  second-key": 200,
		"Bearer": 401, "Bearer first": 401, "Bearer FIRST-KEY": 401, "Bearer first-key,second-key": 401, "Basic first-key": 401,
	} {
		equal(t, "the status for "+value, s.post(t, chatRoute, asking("Hello"), "Authorization", value).Status, status)
	}
	s.get(t, "/v1/models", "X-Api-Key", "first-key").ok(t)

	// A browser asks first, without the key, and must be able to read the refusal.
	const page = "http://localhost:3000"
	question := s.send(t, http.MethodOptions, chatRoute, nil, "Origin", page, "Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "authorization")
	equal(t, "the preflight's status", question.Status, http.StatusNoContent)
	equal(t, "its allowed headers", question.Header.Get("Access-Control-Allow-Headers"), "authorization")
	equal(t, "a refusal's allowed origin", s.get(t, "/v1/models", "Origin", page).Header.Get("Access-Control-Allow-Origin"), page)

	s.stop(t)
	equal(t, "a key in the output", strings.Contains(s.banner()+s.log(), "first-key"), false)
}

func TestListeningBeyondLoopback(t *testing.T) {
	t.Parallel()
	warns := func(s *server) bool {
		s.stop(t)
		return regexp.MustCompile(`WARN.*--api-key`).MatchString(s.log())
	}
	open := startScripted(t, splitEmoji, "--host", "0.0.0.0")
	if !strings.HasPrefix(open.URL, "http://127.0.0.1:") {
		t.Fatalf("the banner gives %s", open.URL)
	}
	r := open.get(t, "/v1/models", "Host", "llm.test", "Origin", "https://other.test")
	r.ok(t)
	equal(t, "the allowed origin", r.Header.Get("Access-Control-Allow-Origin"), "")
	equal(t, "the warning without a key", warns(open), true)
	equal(t, "the warning with a key", warns(startScripted(t, splitEmoji, "--host", "0.0.0.0", "--api-key", "a-key")), false)
	equal(t, "the warning on loopback", warns(startScripted(t, splitEmoji)), false)
}

func TestLogHasCountsButNoText(t *testing.T) {
	t.Parallel()
	const secret = "Confidential"
	for _, verbose := range []string{"--verbose=false", "--verbose"} {
		s := startScripted(t, splitEmoji, verbose)
		s.chatBothWays(t, asking(secret, object{"model": secret, "user": secret, "stop": secret}))
		s.post(t, chatRoute+"?"+secret, asking(secret, object{"temperature": secret}), "User-Agent", secret).refusal(t, http.StatusBadRequest)
		s.post(t, chatRoute, secret).refusal(t, http.StatusBadRequest)
		s.post(t, "/v2/absent?"+secret, nil).refusal(t, http.StatusNotFound)
		s.post(t, "/tokenize", object{"content": secret}).ok(t)
		s.stop(t)
		if strings.Contains(s.log(), secret) || strings.Contains(s.log(), "😀") {
			t.Errorf("the log holds a client's or the model's text:\n%s", s.log())
		}
		equal(t, "the lines for requests", strings.Count(s.log(), "msg=request "), 6)
		mentions(t, s.log(), "route="+chatRoute+" status=200", "prompt_tokens=31 cached_tokens=30 completion_tokens=6", "read_per_s=", "write_per_s=",
			"field=temperature", "path=/v2/absent")
	}
}
