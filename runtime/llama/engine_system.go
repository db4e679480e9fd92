//go:build system_engine

package llama

// The Makefile adds the installed engine's folders to the flags.

// #cgo CPPFLAGS: -DVERBATIM_SYSTEM_ENGINE
// #cgo linux CFLAGS: -D_GNU_SOURCE
// #cgo LDFLAGS: -lllama -lggml -lggml-base
// #cgo linux LDFLAGS: -ldl
// #include <dlfcn.h>
// #include <stdlib.h>
// #include "shim.h"
//
// static const char *library_with(const char *symbol) {
//     Dl_info info;
//     void *address = dlsym(RTLD_NEXT, symbol);
//     return address && dladdr(address, &info) ? info.dli_fname : NULL;
// }
import "C"

import (
	"crypto/sha256"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unsafe"
)

const (
	newerEngineHint = "a newer llama.cpp may know it: install one, and run `make engine LLAMA_PREFIX=DIR`"
	mostExperts     = math.MaxInt // the limit is in no header
)

var engineEnvironment map[string]string

// standInTypes are those that our kernels unpack themselves.
var standInTypes = []string{"F32", "F16", "BF16", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "IQ4_NL", "IQ4_XS", "MXFP4"}

// Name names the engine for people.
func Name() string {
	return fmt.Sprintf("llama.cpp in %s (ggml %s)", filepath.Dir(libraryWith("llama_backend_init")), C.GoString(C.ggml_version()))
}

// Version names the engine. It is part of the key of cache files. llama.cpp has no version call, and ggml's
// commit is unknown in builds from a tarball, so a hash of the library tells builds apart.
func Version() string {
	path := libraryWith("llama_backend_init")
	build := "unreadable"
	if library, err := os.ReadFile(path); err == nil {
		sum := sha256.Sum256(library)
		build = fmt.Sprintf("%x", sum[:6])
	}
	return fmt.Sprintf("llama.cpp installed as %s (SHA-256 %s, ggml %s, commit %s)",
		path, build, C.GoString(C.ggml_version()), C.GoString(C.ggml_commit()))
}

// loadOwnBackends loads the back ends of an engine that was built with GGML_BACKEND_DL. The engine's own
// search is not used, because it includes the working directory.
func loadOwnBackends() {
	if C.ggml_backend_dev_by_type(C.GGML_BACKEND_DEVICE_TYPE_CPU) != nil {
		return // they are linked in
	}
	if folder := ownBackendFolder(filepath.Dir(libraryWith("ggml_backend_load_all_from_path"))); folder != "" {
		cFolder := C.CString(folder)
		defer C.free(unsafe.Pointer(cFolder))
		C.shim_load_backends(cFolder)
	}
}

var configuredFolder = regexp.MustCompile(`set\(GGML_BACKEND_DIR "([^"]+)"\)`)

// ownBackendFolder returns the folder with the back ends of the ggml installed in libraries, or "". That is
// the one that its build was given, else one of the usual ones.
func ownBackendFolder(libraries string) string {
	folders := []string{libraries, filepath.Join(libraries, "..", "bin"), filepath.Join(libraries, "..", "libexec")}
	config, _ := os.ReadFile(filepath.Join(libraries, "cmake", "ggml", "ggml-config.cmake"))
	if match := configuredFolder.FindSubmatch(config); match != nil {
		folders = slices.Insert(folders, 0, string(match[1]))
	}
	isCPUBackend := func(file os.DirEntry) bool { return strings.HasPrefix(file.Name(), "libggml-cpu") }
	for _, folder := range folders {
		if files, _ := os.ReadDir(folder); filepath.IsAbs(folder) && slices.ContainsFunc(files, isCPUBackend) {
			return folder
		}
	}
	return ""
}

// libraryWith returns the real path of the shared library that defines symbol, or of the program if none does.
func libraryWith(symbol string) string {
	cSymbol := C.CString(symbol)
	defer C.free(unsafe.Pointer(cSymbol))
	path := C.GoString(C.library_with(cSymbol))
	if path == "" {
		path, _ = os.Executable()
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
