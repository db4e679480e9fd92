# Works with the GNU Make 3.81 that macOS ships.

# The template library needs Go 1.27; Go 1.21 or later downloads it.
export GOTOOLCHAIN := go1.27.3

# One set of flags for build, test and lint: each other set compiles the engine again. Without them the
# engine is ten times slower.
CPU_FLAGS ?= $(shell build/cpu-flags.sh)
export CGO_CFLAGS := -O3 $(CPU_FLAGS)
export CGO_CXXFLAGS := -O3 $(CPU_FLAGS)
export CGO_CPPFLAGS := -DGGML_USE_CPU_REPACK -DNDEBUG

# Gin's MessagePack support is unused, and would be 6 MB of each process.
TAGS := nomsgpack

# Not every shell expands the ~ in PREFIX=~/x.
untilde = $(patsubst ~/%,$(HOME)/%,$(1))

# Where the program goes. It loads back ends from the lib/ beside it.
BIN = bin
PREFIX ?= $(HOME)/.local

# ENGINE=system LLAMA_PREFIX=DIR builds against the llama.cpp installed in DIR instead of the bundled one, which is
# also how `make engine` builds its worker. The choice is exported, so that tests which build the server make the same.
ENGINE = bundled
ifeq ($(ENGINE),system)
LLAMA_DIR := $(shell cd '$(call untilde,$(or $(LLAMA_PREFIX),/nonexistent))' 2>/dev/null && test -f include/llama.h && pwd)
ifeq ($(LLAMA_DIR),)
$(error ENGINE=system needs LLAMA_PREFIX=DIR, where DIR/include/llama.h exists; LLAMA_PREFIX is '$(LLAMA_PREFIX)')
endif
ifneq ($(filter cuda vulkan dist engine gpu-kit,$(MAKECMDGOALS)),)
$(error cuda, vulkan, dist, engine and gpu-kit are for the bundled engine; an installed llama.cpp brings its own back ends)
endif
ifneq ($(wildcard $(BIN)/lib/libggml-base*),)
$(error $(BIN)/lib holds back ends of the bundled engine, which do not fit another; remove it, or set BIN)
endif
LLAMA_LIB := $(LLAMA_DIR)/$(shell test -f '$(LLAMA_DIR)/lib64/libllama.so' && echo lib64 || echo lib)
TAGS := $(TAGS),system_engine
# Go's cache does not look at headers outside a package, so an upgrade must show in the flags.
LLAMA_HEADERS := $(firstword $(shell cat '$(LLAMA_DIR)'/include/llama.h '$(LLAMA_DIR)'/include/ggml*.h $(wildcard $(LLAMA_DIR)/include/mtmd.h) | cksum))
export CGO_CPPFLAGS := $(CGO_CPPFLAGS) '-I$(LLAMA_DIR)/include' -DVERBATIM_HEADERS=$(LLAMA_HEADERS)
# A llama.cpp in the program's own folder comes first, so that the folder can be moved.
ifeq ($(shell uname -s),Darwin)
LINK_FLAGS := -Wl,-rpath,@loader_path/llama/lib
else
# A CUDA build needs the driver's library, which a machine that builds an image lacks.
LINK_FLAGS := '-Wl,-rpath,$$ORIGIN/llama/lib' -Wl,--allow-shlib-undefined
endif
export CGO_LDFLAGS := $(CGO_LDFLAGS) '-L$(LLAMA_LIB)' $(LINK_FLAGS) '-Wl,-rpath,$(LLAMA_LIB)'
# An engine that was built without libmtmd serves only text.
ifneq ($(wildcard $(LLAMA_DIR)/include/mtmd.h),)
TAGS := $(TAGS),pictures
endif
else ifeq ($(ENGINE),bundled)
# The module's code for pictures does not build as a Go package, so ours includes it from the module's folder.
MODULE := $(shell export GOTOOLCHAIN=$(GOTOOLCHAIN); go mod download github.com/ollama/ollama && go list -m -f '{{.Dir}}' github.com/ollama/ollama)
export CGO_CPPFLAGS := $(CGO_CPPFLAGS) '-I$(MODULE)/llama' '-I$(MODULE)/llama/llama.cpp/include' '-I$(MODULE)/ml/backend/ggml/ggml/include'
TAGS := $(TAGS),pictures
else
$(error ENGINE must be bundled or system, not '$(ENGINE)')
endif
export GOFLAGS := $(strip $(GOFLAGS) -tags=$(TAGS))

MODEL ?= ibm-granite/granite-4.0-350m
VERSION := $(shell git describe --tags --always --dirty 2>/dev/null || echo development)
LINTER := .cache/tools/golangci-lint
# go test, and then a line that says which tests were skipped.
GO_TEST := go run ./test/gotest -timeout 30m

.PHONY: build program engine added-engine gpu-kit cuda vulkan install dist run test e2e replicas race lint apidiff bench clean

# An added engine must be of the server's own version, so it is built again with it.
build: program
	@test ! -f '$(BIN)/engine/prefix' || $(MAKE) --no-print-directory added-engine || \
		echo 'warning: the added engine no longer builds, so the bundled one is used; run make engine' >&2

program:
	go build -ldflags '-X main.version=$(VERSION)' -o '$(BIN)/server' ./cmd/server

# Adds a current llama.cpp beside the bundled one. build/engine.sh says which.
engine: program
	@prefix=$$(LLAMA_PREFIX='$(call untilde,$(LLAMA_PREFIX))' build/engine.sh '$(BIN)/engine') && \
		echo "$$prefix" >'$(BIN)/engine/prefix'
	@$(MAKE) --no-print-directory added-engine
	@'$(BIN)/server' --engine added --list-devices || { test '$(BACKEND)' = cuda && \
		echo 'warning: the engine is added, but starts only where there is an NVIDIA driver' >&2; }

# The worker compares built-with to the llama.cpp that it finds, since an upgrade may change that one's structures.
added-engine:
	@rm -f '$(BIN)/engine/server'
	@prefix=$$(cd '$(BIN)/engine' && cd "$$(cat prefix)" && pwd) && \
		$(MAKE) --no-print-directory program ENGINE=system "LLAMA_PREFIX=$$prefix" 'BIN=$(BIN)/engine' 'VERSION=$(VERSION)'
	@'$(BIN)/engine/server' --version >'$(BIN)/engine/built-with' 2>/dev/null || rm '$(BIN)/engine/built-with'

cuda vulkan: build
	build/backend.sh $@ '$(BIN)/lib'

install: build
	build/install.sh '$(BIN)' '$(DESTDIR)$(call untilde,$(PREFIX))'

# BACKENDS="cuda vulkan" adds those to the package.
PACKAGE = verbatim-$(VERSION)-$(shell uname -s | tr A-Z a-z)-$(shell uname -m)
dist:
	rm -rf 'dist/$(PACKAGE)'
	VERSION='$(VERSION)' build/package.sh 'dist/$(PACKAGE)' $(BACKENDS)
	tar -C dist -czf 'dist/$(PACKAGE).tar.gz' '$(PACKAGE)'
	rm -rf 'dist/$(PACKAGE)'

# All that a machine with a GPU, nvcc and CMake needs to test and measure the CUDA back end.
gpu-kit:
	VERSION='$(VERSION)' build/gpu-kit.sh dist/gpu-kit.tar.gz

run: build
	'$(BIN)/server' --hf $(MODEL) $(ARGS)

test: build
	$(GO_TEST) ./...

e2e:
	$(GO_TEST) ./test/e2e/... ./runtime/llama/... ./server/internal/loader/...

# Two servers behind HAProxy, which must be installed.
replicas: build
	go test -count=1 -v ./test/replicas -server "$$(cd '$(BIN)' && pwd)/server"

# The tests of the two that are left out start no goroutine, and would take twelve minutes.
race:
	$(GO_TEST) -race -short $$(go list ./... | grep -v -e '/toolparsers$$' -e '/constraint$$')

lint: $(LINTER)
	go vet ./...
	$(LINTER) run ./...
	cd test/embedding && go vet ./... && ../../$(LINTER) run ./...

$(LINTER):
	CGO_ENABLED=0 GOBIN=$(abspath $(dir $@)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

# The exported names against those of the last release.
apidiff:
	build/apidiff.sh f23d08e

bench: build
	go build -o '$(BIN)/bare' ./test/bench/bare
	go run ./test/bench --server '$(BIN)/server' --bare '$(BIN)/bare' $(ARGS)

clean:
	rm -rf bin dist
