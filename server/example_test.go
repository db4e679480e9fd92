package server_test

import (
	"context"
	"log"
	"net/http"
	"os"

	"verbatim/api"
	"verbatim/models"
	"verbatim/server"
)

// A program that serves a model under /llm, beside routes of its own.
func ExampleOpen() {
	path, err := models.Fetch(context.Background(), "ibm-granite/granite-4.0-350m", os.Stderr)
	if err != nil {
		log.Fatal(err)
	}
	model, err := server.Open(path, server.Options{ContextSize: 4096, API: api.Options{Loopback: true}})
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	http.Handle("/llm/", http.StripPrefix("/llm", model))
	log.Print(http.ListenAndServe("127.0.0.1:8080", nil))
}
