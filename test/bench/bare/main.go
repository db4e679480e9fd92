// Command bare is the benchmark's yardstick: the server's engine in a plain decode loop, with no scheduler,
// sampling or HTTP. For each line of standard input it reads a prompt and writes, and then prints
// its speeds in tokens per second: decode, then prefill.
package main

import (
	"bufio"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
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

// firstGPU loads the back ends beside the program, as the server does.
func firstGPU() (llama.Device, bool) {
	if program, err := os.Executable(); err == nil {
		_, _ = llama.LoadBackends(filepath.Join(filepath.Dir(program), "lib")) // most builds have none
	}
	for _, device := range llama.Devices() {
		if device.GPU {
			return device, true
		}
	}
	return llama.Device{}, false
}

func run(path string, threads, prompt, write int, kernels bool) error {
	options := llama.ModelOptions{Kernels: kernels}
	if gpu, found := firstGPU(); found {
		options.GPUs = []llama.Device{gpu}
		options.Split = []float32{1}
		options.GPULayers = math.MaxInt32
	}
	model, err := llama.Load(path, options)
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
