package main

import (
	"bytes"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// readers each load every cache line of a buffer of ones. Which is fastest depends on the processor: vector loads
// from the standard library's assembly, or several streams at once, which keep more loads in flight.
var readers = []func([]byte) int{
	func(b []byte) int { return bytes.IndexByte(b, 0) },
	func(b []byte) int { return bytes.Compare(b[:len(b)/2], b[len(b)/2:]) },
	touchLines,
}

func touchLines(buffer []byte) (sum int) {
	const line = 64
	n := len(buffer) / 4
	a := buffer[:n]
	b := buffer[n:][:n]
	c := buffer[2*n:][:n]
	d := buffer[3*n:][:n]
	for i := 0; i < n; i += line {
		sum += int(a[i]) + int(b[i]) + int(c[i]) + int(d[i])
	}
	return sum
}

// memoryBandwidth returns the most bytes per second that all cores together read from main memory. It is a
// ceiling, so it takes the best of all passes.
func memoryBandwidth() (float64, error) {
	workers := runtime.GOMAXPROCS(0)
	const mib = 1 << 20
	share := max(1024/workers, 64) * mib // far above any cache, also on servers with many cores
	// Mapped by hand, so that it is gone at once and the garbage collector stays out of it.
	buffer, err := unix.Mmap(-1, 0, share*workers, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return 0, err
	}
	preferHugePages(buffer)
	var sink atomic.Int64 // keeps the loads from being optimized away
	pass := func(work func([]byte) int) float64 {
		var all sync.WaitGroup
		start := time.Now()
		for i := range workers {
			all.Go(func() { sink.Add(int64(work(buffer[i*share:][:share]))) })
		}
		all.Wait()
		return float64(len(buffer)) / time.Since(start).Seconds()
	}
	pass(func(part []byte) int { // pages never written would all be the same page of zeros
		part[0] = 1
		for n := 1; n < len(part); n *= 2 {
			copy(part[n:], part[:n])
		}
		return 0
	})
	best := 0.0
	for range 8 {
		for _, read := range readers {
			best = max(best, pass(read))
		}
	}
	return best, unix.Munmap(buffer)
}
