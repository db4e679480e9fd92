// Package ollama translates Ollama's API.
package ollama

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
	"verbatim/internal/serving"
)

// version is that of the Ollama whose API this follows. Clients choose features by it, and Codex refuses an old one.
const version = "0.17.4"

// Dialect is the API.
var Dialect = wire.Dialect{
	Mount:    mount,
	Owns:     func(path string) bool { return strings.HasPrefix(path, "/api/") },
	Envelope: envelope,
}

type errorBody struct {
	Error string `json:"error"`
}

func envelope(err *chat.Error) any { return errorBody{err.Message} }

func fail(c *gin.Context, err error) { wire.Fail(c, envelope, err) }

func mount(router gin.IRouter, host wire.Host) {
	router.POST("/api/chat", host.Handle(chatRoute.route(host)))
	router.POST("/api/generate", host.Handle(generateRoute.route(host)))
	router.POST("/api/embed", host.Handle(wire.Route{Needs: serving.Embedder, Prepare: prepareEmbedding, Serve: embed}))
	router.POST("/api/embeddings", host.Handle(wire.Route{Needs: serving.Embedder, Prepare: prepareEmbedding, Serve: embedOne}))

	listings := &listings{directory: host, reading: make(chan struct{}, 1)}
	probes := []string{http.MethodGet, http.MethodHead}
	router.Match(probes, "/api/tags", listings.tags)
	router.Match(probes, "/api/ps", listings.running)
	router.POST("/api/show", listings.show)
	router.Match(probes, "/api/version", func(c *gin.Context) {
		wire.JSON(c, http.StatusOK, map[string]string{"version": version})
	})

	const usePreset = "give the file its own name and flags in --models-preset, or run the command against Ollama and serve its store with --models-dir"
	router.POST("/api/pull", func(c *gin.Context) { refusePull(c, host) })
	router.POST("/api/create", refuse("create", usePreset))
	router.POST("/api/copy", refuse("copy", usePreset))
	router.Match([]string{http.MethodHead, http.MethodPost}, "/api/blobs/:digest", refuse("create", usePreset))
	router.POST("/api/push", refuse("publish", "run the command against Ollama"))
	router.Match([]string{http.MethodDelete, http.MethodPost}, "/api/delete",
		refuse("delete", "remove the file from the folder of --models-dir, or start the server without its --model or --hf"))
}

func refuse(verb, instead string) gin.HandlerFunc {
	return func(c *gin.Context) {
		fail(c, &chat.Error{Kind: chat.Invalid, Message: fmt.Sprintf("This server does not %s models; %s", verb, instead)})
	}
}

// refusePull also helps the clients that pull whatever name is not in the list letter for letter.
func refusePull(c *gin.Context, directory serving.Directory) {
	instead := "start it with --hf OWNER/REPO or --model FILE, or add a GGUF file to the folder of --models-dir"
	if model, err := directory.Find(nameIn(wire.Read(c).Object()), serving.AnyModel); err == nil {
		instead += fmt.Sprintf(". Requests for that name already go to %s", taggedName(model))
	}
	refuse("download", instead)(c)
}

// nameIn also reads the field that older clients send to the routes that describe and manage models.
func nameIn(body wire.Object) string {
	if name := wire.ModelName(body); name != "" || !body.Get("name").IsString() {
		return name
	}
	return body.Get("name").Text()
}

// taggedName is a model's name as Ollama lists it. Clients add :latest to a name before they look for it.
func taggedName(model serving.Model) string {
	if strings.Contains(model.Name, ":") {
		return model.Name
	}
	return model.Name + ":latest"
}
