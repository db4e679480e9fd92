// Command bare is the benchmark's yardstick: the server's engine in a plain decode loop, with no scheduler,
// sampling or HTTP. For each line of standard input it reads a prompt and writes, and then prints
// its speeds in tokens per second: decode, then prefill.
package main

import (
	"bufio"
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
	if err := run(*path, *threads, *prompt, *write, *kernels); err != nil {
		log.Fatal(err)
	}
}

func run(path string, threads, prompt, write int, kernels bool) error {
	model, err := llama.Load(path, llama.ModelOptions{Kernels: kernels})
	if err != nil {
		return err
	}
	defer model.Close()
	engine, err := model.NewContext(llama.ContextOptions{Cells: prompt + write + batchSize, Slots: 1, BatchSize: batchSize, Threads: threads, PreferFlash: true})
	if err != nil {
		return err
	}
	defer engine.Close()
	speed := func(start, end, step int) float64 {
		began := time.Now()
		for from := start; from < end && err == nil; from += step {
			var batch []runtime.Input
			for position := from; position < min(from+step, end); position++ {
				token := runtime.Token((position*7919 + 1) % model.Vocabulary().Size())
				batch = append(batch, runtime.Input{Token: token, Position: position})
			}
			batch[len(batch)-1].Logits = true
			err = engine.Decode(batch)
		}
		return float64(end-start) / time.Since(began).Seconds()
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); engine.Truncate(0, 0) {
		prefill := speed(0, prompt, batchSize)
		decode := speed(prompt, prompt+write, 1)
		if err != nil {
			return err
		}
		fmt.Printf("%.2f %.2f\n", decode, prefill)
	}
	return nil
}
