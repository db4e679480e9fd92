//go:build system_engine

package testmodel

// Published files have this name.
const lfm2OutputNorm = "token_embd_norm.weight"

// EngineIsRecent tells whether this build's engine runs the Recent architectures.
const EngineIsRecent = true
