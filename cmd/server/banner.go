package main

import (
	"fmt"
	"net"
	"strings"

	"verbatim/internal/serving"
	"verbatim/models"
)

var examples = map[models.Kind]struct{ route, body string }{
	models.Generative: {"/v1/chat/completions", `{"messages": [{"role": "user", "content": "Hello!"}]}`},
	models.Embedding:  {"/v1/embeddings", `{"input": "Hello!"}`},
	models.Reranking:  {"/v1/rerank", `{"query": "pets", "documents": ["Cats purr.", "Paris is a city."]}`},
}

// banner is what start-up prints once the server answers.
func banner(model serving.Model, address *net.TCPAddr, hasKey bool) string {
	reachable := *address
	if reachable.IP.IsUnspecified() {
		reachable.IP = net.IPv4(127, 0, 0, 1)
	}
	url := "http://" + reachable.String()
	key := ""
	example := examples[model.Info.Kind]
	if hasKey {
		key = ` -H "Authorization: Bearer $VERBATIM_API_KEY"`
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Verbatim is serving at %s\n", url)
	fmt.Fprintf(&text, "  model     %s (%s, %s)\n", model.Name, model.Info.Architecture, model.Info.Kind)
	fmt.Fprintf(&text, "  back end  %s\n", model.BackEnd)
	fmt.Fprintf(&text, "  context   %d tokens\n", model.ContextSize)
	if model.ToolFormat != "" {
		fmt.Fprintf(&text, "  tools     %s format\n", model.ToolFormat)
	}
	fmt.Fprintf(&text, "\n  curl %s%s%s -H 'Content-Type: application/json' -d '%s'\n\n", url, example.route, key, example.body)
	return text.String()
}
