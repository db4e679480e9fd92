// Package e2e tests the built server from outside, through the real engine.
//
// The tests build ./cmd/server once, or use the binary that E2E_SERVER names. With -short they leave out
// Python, real models and the soak. The files named harness_* hold what all tests share.
package e2e
