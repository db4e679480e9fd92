package page

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/gin-gonic/gin"
)

func TestPolicyAllowsOnlyTheDocumentsOwnCode(t *testing.T) {
	gin.SetMode(gin.TestMode)
	recorder := httptest.NewRecorder()
	c, _ := gin.CreateTestContext(recorder)
	Handler()(c)
	policy := recorder.Header().Get("Content-Security-Policy")
	if recorder.Code != http.StatusOK || !strings.HasPrefix(policy, "default-src 'none';") {
		t.Fatalf("got %d with the policy %q", recorder.Code, policy)
	}
	for _, tag := range []string{"script", "style"} {
		found := regexp.MustCompile(`(?s)<`+tag+`[^>]*>(.*?)</`+tag).FindAllStringSubmatch(recorder.Body.String(), -1)
		if len(found) != 1 || !strings.Contains(policy, tag+"-src "+hash(found[0][1])+";") {
			t.Errorf("the policy %q does not name exactly one %s, of %d", policy, tag, len(found))
		}
	}
}

func TestBundleIsWhole(t *testing.T) {
	included := map[string]bool{}
	script := bundle("main.js", included)
	if left := regexp.MustCompile(`(?m)^import\b.*|<!--`).FindString(script); left != "" {
		t.Errorf("an inline script cannot hold %q", left)
	}
	modules, err := fs.Glob(sources, "web/*.js")
	if err != nil || len(modules) != len(included) {
		t.Errorf("the bundle has %v of %v (%v)", included, modules, err)
	}
}
