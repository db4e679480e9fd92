package main

import (
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"

	"verbatim/internal/machine"
	"verbatim/models"
	"verbatim/runtime/llama"
)

var examples = map[models.Kind]struct{ route, body string }{
	models.Generative: {"/v1/chat/completions", `{"messages": [{"role": "user", "content": "Hello!"}]}`},
	models.Embedding:  {"/v1/embeddings", `{"input": "Hello!"}`},
	models.Reranking:  {"/v1/rerank", `{"query": "pets", "documents": ["Cats purr.", "Paris is a city."]}`},
}

// banner is what start-up prints once the server answers.
func banner(model *loaded, address *net.TCPAddr, hasKey bool) string {
	reachable := *address
	if reachable.IP.IsUnspecified() {
		reachable.IP = net.IPv4(127, 0, 0, 1)
	}
	url := "http://" + reachable.String()
	key := ""
	example := examples[model.info.Kind]
	if hasKey {
		key = ` -H "Authorization: Bearer $VERBATIM_API_KEY"`
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Verbatim is serving at %s\n", url)
	fmt.Fprintf(&text, "  model     %s (%s, %s)\n", model.service.Name(), model.info.Architecture, model.info.Kind)
	fmt.Fprintf(&text, "  back end  %s\n", model.backEnd)
	fmt.Fprintf(&text, "  context   %d tokens\n", model.service.ContextSize())
	if format := model.service.ToolFormat(); format != "" {
		fmt.Fprintf(&text, "  tools     %s format\n", format)
	}
	fmt.Fprintf(&text, "\n  curl %s%s%s -H 'Content-Type: application/json' -d '%s'\n\n", url, example.route, key, example.body)
	return text.String()
}

// describeBackEnd says where the model runs, and warns if that is the CPU although a GPU could be expected.
func describeBackEnd(plan placement, info *models.Info, threads int) string {
	if len(plan.gpus) == 0 {
		if plan.whyNoGPU != "" {
			slog.Warn("running on the CPU", "because", plan.whyNoGPU)
		}
		return describeCPU(threads)
	}
	var names []string
	for _, gpu := range plan.gpus {
		names = append(names, fmt.Sprintf("%s (%s)", gpu.Name, gpu.Description))
	}
	all := len(info.Layers) + 1
	text := fmt.Sprintf("%s: %d of %d layers", strings.Join(names, ", "), plan.GPULayers, all)
	if plan.GPULayers < all {
		text += "; the rest on " + describeCPU(threads)
	}
	return text
}

// describeCPU names the CPU back end, and warns if it was built without the vector units that this CPU has.
func describeCPU(threads int) string {
	built := llama.CPUFeatures()
	present := machine.VectorUnits()
	idle := slices.DeleteFunc(slices.Clone(present), func(unit string) bool { return slices.Contains(built, unit) })
	// A build with AVX2 is within reach of one with AVX-512, which some systems cannot enable.
	if slices.ContainsFunc(idle, func(unit string) bool { return unit != "AVX512" }) {
		slog.Warn("this build is slow: it leaves the CPU's vector units idle; build with make instead of go build, and an installed llama.cpp for this CPU", "unused", strings.Join(idle, ","))
	}
	used := slices.DeleteFunc(present, func(unit string) bool { return slices.Contains(idle, unit) })
	return fmt.Sprintf("CPU (%s)", strings.Join(append([]string{fmt.Sprintf("threads: %d", threads)}, used...), ", "))
}
