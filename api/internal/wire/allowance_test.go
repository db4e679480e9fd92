package wire

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gin-gonic/gin"

	"verbatim/internal/chat"
)

func TestBodiesShareOneAllowance(t *testing.T) {
	var (
		err       *chat.Error
		meanwhile func() // runs while the request is in progress
	)
	router := gin.New()
	router.POST("/", LimitBodies(), func(c *gin.Context) {
		_, err = readBody(c)
		meanwhile()
	})
	post := func(body, encoding string, during func()) {
		request := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
		request.Header.Set("Content-Encoding", encoding)
		meanwhile = during
		router.ServeHTTP(httptest.NewRecorder(), request)
	}
	expect := func(size int, busy bool) {
		t.Helper()
		body := strings.Repeat(" ", size)
		for encoding, sent := range map[string]string{"": body, "gzip": zipped(body)} {
			post(sent, encoding, func() {})
			if busy != (err != nil) || busy && err.Kind != chat.Busy {
				t.Errorf("%d bytes in the encoding %q: got %v, want busy to be %t", size, encoding, err, busy)
			}
		}
	}
	largest := zipped(strings.Repeat(" ", MaxBodyBytes))
	var hold func(count int)
	hold = func(count int) {
		if count == 0 {
			expect(smallBody, false)
			expect(smallBody+1, true)
			return
		}
		post(largest, "gzip", func() {
			if err != nil {
				t.Fatalf("a body within the allowance was refused: %v", err)
			}
			hold(count - 1)
		})
	}
	hold(maxHeldBytes / MaxBodyBytes)
	expect(MaxBodyBytes, false) // all has been given back
}
