package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"verbatim/internal/serving"
	"verbatim/models"
)

var examples = map[models.Kind]struct{ route, fields string }{
	models.Generative: {"/v1/chat/completions", `"messages": [{"role": "user", "content": "Hello!"}]`},
	models.Embedding:  {"/v1/embeddings", `"input": "Hello!"`},
	models.Reranking:  {"/v1/rerank", `"query": "pets", "documents": ["Cats purr.", "Paris is a city."]`},
}

// banner is what start-up prints once the server answers.
func banner(offered []serving.Model, address *net.TCPAddr, hasKey bool) string {
	reachable := *address
	if reachable.IP.IsUnspecified() {
		reachable.IP = net.IPv4(127, 0, 0, 1)
	}
	url := "http://" + reachable.String()
	var text strings.Builder
	fmt.Fprintf(&text, "Verbatim is serving at %s\n", url)
	for _, model := range offered {
		describeModel(&text, model)
	}
	if i := slices.IndexFunc(offered, func(m serving.Model) bool { return m.Fault == nil }); i >= 0 {
		fmt.Fprintf(&text, "\n  %s\n\n", curlLine(url, offered[i], len(offered) > 1, hasKey))
	}
	return text.String()
}

func describeModel(text io.Writer, model serving.Model) {
	if model.Fault != nil {
		fmt.Fprintf(text, "  model     %s (cannot be loaded)\n", model.Name)
		return
	}
	fmt.Fprintf(text, "  model     %s (%s, %s)\n", model.Name, model.Info.Architecture, model.Info.Kind)
	if model.Status != serving.Ready {
		return
	}
	fmt.Fprintf(text, "  engine    %s\n", model.Engine)
	fmt.Fprintf(text, "  back end  %s\n", model.BackEnd)
	fmt.Fprintf(text, "  context   %d tokens\n", model.ContextSize)
	if model.Sees {
		fmt.Fprintln(text, "  reads     text and pictures")
	}
	switch model.ToolFormat {
	case "":
	case "learned":
		fmt.Fprintln(text, "  tools     format learned from the chat template (--show-tool-format prints it)")
	default:
		fmt.Fprintf(text, "  tools     %s format\n", model.ToolFormat)
	}
}

// curlLine is a request to paste into a shell.
func curlLine(url string, model serving.Model, withName, hasKey bool) string {
	example := examples[model.Info.Kind]
	if withName {
		name, _ := json.Marshal(model.Name) // a string always encodes
		example.fields = `"model": ` + strings.ReplaceAll(string(name), "'", `\u0027`) + ", " + example.fields
	}
	key := ""
	if hasKey {
		key = ` -H "Authorization: Bearer $VERBATIM_API_KEY"`
	}
	return fmt.Sprintf("curl %s%s%s -H 'Content-Type: application/json' -d '{%s}'", url, example.route, key, example.fields)
}
