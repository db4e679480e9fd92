# Works with the GNU Make 3.81 that macOS ships.

# The template library needs Go 1.27; Go 1.21 or later downloads it.
export GOTOOLCHAIN := go1.27.3

# One set of flags for build, test and lint: each other set compiles the engine again. Without them the
# engine is ten times slower.
ifneq ($(filter arm64 aarch64,$(shell uname -m)),)
CPU_FLAGS ?= -mcpu=native
else
CPU_FLAGS ?= -march=native
endif
export CGO_CFLAGS := -O3 $(CPU_FLAGS)
export CGO_CXXFLAGS := -O3 $(CPU_FLAGS)
export CGO_CPPFLAGS := -DGGML_USE_CPU_REPACK -DNDEBUG

MODEL ?= HuggingFaceTB/SmolLM2-360M-Instruct
VERSION := $(shell git describe --tags --always --dirty 2>/dev/null || echo development)
LINTER := .cache/tools/golangci-lint

.PHONY: build run test race lint bench clean

build:
	go build -ldflags '-X main.version=$(VERSION)' -o bin/server ./cmd/server

run: build
	bin/server --hf $(MODEL) $(ARGS)

test: build
	go test -timeout 30m ./...

race:
	go test -race -short -timeout 30m ./...

lint: $(LINTER)
	go vet ./...
	$(LINTER) run ./...

$(LINTER):
	CGO_ENABLED=0 GOBIN=$(abspath $(dir $@)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

bench: build
	go build -o bin/bare ./internal/bench/bare
	go run ./internal/bench --server bin/server --bare bin/bare $(ARGS)

clean:
	rm -rf bin dist
