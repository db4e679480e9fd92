// Package page serves the chat page: one document that holds its own style and script and fetches nothing else.
package page

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"net/http"
	"regexp"
	"strings"

	"github.com/gin-gonic/gin"
)

//go:embed web
var sources embed.FS

// Handler serves the page. It holds nothing secret, so its route needs no API key.
func Handler() gin.HandlerFunc {
	style := source("style.css")
	script := bundle("main.js", map[string]bool{})
	document := []byte(strings.NewReplacer(
		"<!-- style -->", "<style>"+style+"</style>",
		"<!-- script -->", `<script type="module">`+script+"</script>",
	).Replace(source("index.html")))
	policy := strings.Join([]string{
		"default-src 'none'", "script-src " + hash(script), "style-src " + hash(style), "connect-src 'self'",
		"img-src data:", // the icon, and the pictures that the user adds
		"base-uri 'none'", "form-action 'none'", "frame-ancestors 'none'",
		"require-trusted-types-for 'script'", "trusted-types 'none'", // no string can be parsed as HTML
	}, "; ")
	return func(c *gin.Context) {
		c.Header("Content-Security-Policy", policy)
		c.Header("X-Content-Type-Options", "nosniff")
		c.Header("Referrer-Policy", "no-referrer")
		c.Header("Cache-Control", "no-cache")
		c.Data(http.StatusOK, "text/html; charset=utf-8", document)
	}
}

// source returns an embedded file with the line ends that a browser will hash.
func source(name string) string {
	text, err := sources.ReadFile("web/" + name)
	if err != nil {
		panic(err) // the names are fixed at build time
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

var importLine = regexp.MustCompile(`(?m)^import \{[\w, ]+\} from "\./([\w.-]+)";\n`)

// bundle returns a module with each import replaced by the module that it names, once. The modules then share
// one scope, so their top-level names must differ.
func bundle(name string, included map[string]bool) string {
	if included[name] {
		return ""
	}
	included[name] = true
	return importLine.ReplaceAllStringFunc(source(name), func(line string) string {
		return bundle(importLine.FindStringSubmatch(line)[1], included)
	})
}

func hash(inline string) string {
	sum := sha256.Sum256([]byte(inline))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
