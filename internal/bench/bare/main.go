// Command bare is the benchmark's yardstick: the server's engine in a plain decode loop, with no scheduler,
// sampling or HTTP. It prints its writing speed in tokens per second, and its reading speed on standard error.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	"verbatim/internal/machine"
	"verbatim/runtime"
	"verbatim/runtime/llama"
)

const batchSize = 512

func main() {
	path := flag.String("model", "", "GGUF file")
	threads := flag.Int("threads", machine.Cores(), "CPU threads")
	prompt := flag.Int("prompt", 16, "tokens to read first")
	write := flag.Int("write", 128, "tokens to write")
	kernels := flag.Bool("own-kernels", true, "use our kernels where the CPU has them")
	flag.Parse()
	machine.WakeGently() // as the server does
	rate, err := measure(*path, *threads, *prompt, *write, *kernels)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f\n", rate)
}

func measure(path string, threads, prompt, write int, kernels bool) (float64, error) {
	model, err := llama.Load(path, llama.ModelOptions{Kernels: kernels})
	if err != nil {
		return 0, err
	}
	defer model.Close()
	engine, err := model.NewContext(llama.ContextOptions{Cells: prompt + write + batchSize, Slots: 1, BatchSize: batchSize, Threads: threads, PreferFlash: true})
	if err != nil {
		return 0, err
	}
	defer engine.Close()
	decode := func(from, to int) error {
		var batch []runtime.Input
		for position := from; position < to; position++ {
			token := runtime.Token((position*7919 + 1) % model.Vocabulary().Size())
			batch = append(batch, runtime.Input{Token: token, Position: position, Logits: position == to-1})
		}
		return engine.Decode(batch)
	}
	start := time.Now()
	for from := 0; from < prompt && err == nil; from += batchSize {
		err = decode(from, min(from+batchSize, prompt))
	}
	fmt.Fprintf(os.Stderr, "read %.1f tokens/s\n", float64(prompt)/time.Since(start).Seconds())
	start = time.Now()
	for position := prompt; position < prompt+write && err == nil; position++ {
		err = decode(position, position+1)
	}
	return float64(write) / time.Since(start).Seconds(), err
}
