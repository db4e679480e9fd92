package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/gin-gonic/gin"

	"verbatim/internal/chat"
)

// withCleanPaths serves a path with doubled or trailing slashes as the clean one. A redirect would lose the body.
func withCleanPaths(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path = path.Clean("/" + r.URL.Path)
		next.ServeHTTP(w, r)
	})
}

// guardSite keeps web pages from using a server on loopback: directly, which shows in Origin, or through a name
// of theirs that resolves to loopback, which shows in Host. It answers CORS for the origins that it accepts.
func guardSite(options Options) gin.HandlerFunc {
	return func(c *gin.Context) {
		host := &url.URL{Host: c.Request.Host}
		origin := c.GetHeader("Origin")
		if options.Loopback && !isLocal(host) && !listed(options.AllowHosts, host.Host, host.Hostname()) {
			fail(c, &chat.Error{Kind: chat.Forbidden, Message: fmt.Sprintf("The Host header %.200q is not this machine; --allow-host accepts it", host.Host)})
			return
		}
		if origin == "" {
			return
		}
		c.Header("Vary", "Origin")
		page, err := url.Parse(origin)
		if err == nil && (isLocal(page) || isApp(page) || strings.EqualFold(page.Host, host.Host)) || listed(options.AllowOrigins, origin) {
			allowOrigin(c, origin)
		} else if options.Loopback {
			fail(c, &chat.Error{Kind: chat.Forbidden, Message: fmt.Sprintf("The Origin %.200q is another site; --allow-origin accepts it", origin)})
		}
	}
}

func isLocal(site *url.URL) bool {
	name := strings.ToLower(strings.TrimSuffix(site.Hostname(), "."))
	address, err := netip.ParseAddr(name)
	return name == "localhost" || strings.HasSuffix(name, ".localhost") || err == nil && address.IsLoopback()
}

// webSchemes are those under which a browser shows what others have published.
var webSchemes = strings.Fields("http https ws wss ftp blob data about filesystem ipfs ipns hyper dat gemini gopher isolated-app")

// isApp tells the origin of a desktop program or an editor, such as app://obsidian.md, from that of a page or an extension.
func isApp(origin *url.URL) bool {
	return origin.Scheme != "" && origin.Opaque == "" && !slices.Contains(webSchemes, origin.Scheme) && !strings.Contains(origin.Scheme, "extension")
}

func listed(allowed []string, spellings ...string) bool {
	return slices.ContainsFunc(allowed, func(entry string) bool {
		return entry == "*" || slices.ContainsFunc(spellings, func(s string) bool { return strings.EqualFold(s, strings.TrimSuffix(entry, "/")) })
	})
}

func allowOrigin(c *gin.Context, origin string) {
	c.Header("Access-Control-Allow-Origin", origin)
	c.Header("Access-Control-Expose-Headers", "Retry-After")
	if c.Request.Method == http.MethodOptions { // a browser's question, which carries no key
		c.Header("Access-Control-Allow-Methods", "GET, POST")
		c.Header("Access-Control-Allow-Headers", c.GetHeader("Access-Control-Request-Headers"))
		c.Header("Access-Control-Max-Age", "3600")
		c.AbortWithStatus(http.StatusNoContent)
	}
}

// guardKey takes a key as a bearer token or from X-Api-Key.
func guardKey(keys []string) gin.HandlerFunc {
	known := func(given string) bool {
		// Comparing hashes takes the same time whatever the keys' lengths.
		got := sha256.Sum256([]byte(strings.TrimSpace(given)))
		return slices.ContainsFunc(keys, func(key string) bool {
			want := sha256.Sum256([]byte(key))
			return subtle.ConstantTimeCompare(got[:], want[:]) == 1
		})
	}
	return func(c *gin.Context) {
		scheme, token, _ := strings.Cut(c.GetHeader("Authorization"), " ")
		if len(keys) == 0 || isPublic(c.Request.URL.Path) || strings.EqualFold(scheme, "Bearer") && known(token) || known(c.GetHeader("X-Api-Key")) {
			return
		}
		c.Header("WWW-Authenticate", "Bearer")
		fail(c, &chat.Error{Kind: chat.Unauthorized, Message: "The API key is missing or wrong; send it as Authorization: Bearer KEY"})
	}
}
