//go:build system_engine

package testmodel

// Published files have this name.
const lfm2OutputNorm = "token_embd_norm.weight"
