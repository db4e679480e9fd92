//go:build !system_engine

package testmodel

// The bundled engine asks for this name by mistake, and a file with both names loads in no engine.
const lfm2OutputNorm = "output_norm"

// EngineIsRecent tells whether this build's engine runs the Recent architectures.
const EngineIsRecent = false
