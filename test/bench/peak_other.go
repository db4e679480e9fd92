//go:build !amd64

package main

import "errors"

func arithmeticPeak(int) (float64, error) { return 0, errors.ErrUnsupported }
