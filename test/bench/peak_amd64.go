package main

import (
	"errors"
	"sync"
	"time"

	"golang.org/x/sys/cpu"
)

func multiplyAVX2(turns int)
func multiplyVNNI(turns int)

// arithmeticPeak returns the most multiply-adds of bytes that so many threads do in a second, on registers alone.
// With AVX2 the sums are of 16 bits and never widened, so no real product can reach it.
func arithmeticPeak(threads int) (best float64, _ error) {
	const turns, perTurn = 4 << 20, 12
	multiply, bytes := multiplyAVX2, 32
	if cpu.X86.HasAVX512VNNI {
		multiply, bytes = multiplyVNNI, 64
	} else if !cpu.X86.HasAVX2 {
		return 0, errors.ErrUnsupported
	}
	for range 24 {
		var all sync.WaitGroup
		start := time.Now()
		for range threads {
			all.Go(func() { multiply(turns) })
		}
		all.Wait()
		best = max(best, float64(threads*turns*perTurn*bytes)/time.Since(start).Seconds())
	}
	return best, nil
}
