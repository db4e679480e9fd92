// Package kernels computes a model's two costliest operations on CPUs with AVX-512 VNNI: products with Q4_K,
// Q5_K, Q6_K and Q8_0 weights, and attention.
//
// The engine shows each node of a graph to a callback before it runs. Ours turns the nodes that it can compute
// into ggml's custom operation, which the engine's own threads then run. Weights and the KV cache keep the
// engine's layout, so any node can be left to the engine.
package kernels
