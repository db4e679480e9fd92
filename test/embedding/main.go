// Command embedding is a program of another module that serves a model with a tool format of its own. It can use
// only exported names. The end-to-end tests build it and talk to it.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"

	"verbatim/server"
	"verbatim/toolparsers"
)

func main() {
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

// run serves until it is interrupted, and then until the second interrupt with the model closed.
func run(path, cacheDir string) error {
	toolparsers.Register("arrow", detectArrow, func(toolparsers.Model) toolparsers.Format { return arrow{} })
	model, err := server.Open(path, server.Options{Alias: "embedded", ContextSize: 4096, Threads: 1, CacheDir: cacheDir})
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	interrupts := make(chan os.Signal, 2)
	signal.Notify(interrupts, os.Interrupt)
	site := &http.Server{Handler: http.StripPrefix("/llm", model)}
	go func() { _ = site.Serve(listener) }() // it ends with Shutdown
	fmt.Printf("http://%s/llm\n", listener.Addr())
	<-interrupts
	err = model.Close()
	log.Print("closed")
	<-interrupts
	return errors.Join(err, site.Shutdown(context.Background()))
}
