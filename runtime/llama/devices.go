package llama

// #cgo linux LDFLAGS: -ldl
// #include <dlfcn.h>
// #include "shim.h"
// static const char *why_not_loaded(const char *path) { return dlopen(path, RTLD_NOW | RTLD_LOCAL) ? NULL : dlerror(); }
import "C"

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	goruntime "runtime"
	"slices"
	"strconv"
	"strings"
)

// Device is something that the engine can compute on.
type Device struct {
	Name, Description string
	Backend           string // CPU, CUDA, Metal, Vulkan and so on
	GPU               bool
	SharesMemory      bool // with the CPU
	Remote            bool // it belongs to an RPC server
	Free, Total       int64
	handle            *C.struct_ggml_backend_device
}

// Newer engines call Metal MTL.
func (d Device) isMetal() bool { return d.Backend == "Metal" || d.Backend == "MTL" }

// isIntegratedCUDA is true of DGX Spark and Jetson.
func (d Device) isIntegratedCUDA() bool {
	ordinal, err := strconv.Atoi(strings.TrimPrefix(d.Name, "CUDA"))
	return err == nil && bool(C.shim_cuda_is_integrated(C.int(ordinal)))
}

var gpuLibrary = regexp.MustCompile(`^libggml-(cuda|hip|vulkan|sycl|opencl)\.(so|dylib)$`)

// LoadBackends loads the back ends in a folder, and of several for the CPU the best that this one can run. It
// returns why each GPU back end in the folder gives no device. It must come before any other use of the engine.
func LoadBackends(folder string) (problems []string, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	var arrays cArrays
	defer arrays.free()
	initialize()
	C.shim_load_backends(arrays.text(folder))
	devices := Devices()
	for _, entry := range entries {
		match := gpuLibrary.FindStringSubmatch(entry.Name())
		if match == nil || slices.ContainsFunc(devices, func(d Device) bool { return strings.EqualFold(d.Backend, match[1]) }) {
			continue
		}
		problems = append(problems, fmt.Sprintf("%s %s", entry.Name(), whyNoDevice(arrays.text(filepath.Join(folder, entry.Name())))))
	}
	return problems, nil
}

// whyNoDevice asks the system, since the engine skips a back end that does not load without a word.
func whyNoDevice(path *C.char) string {
	goruntime.LockOSThread() // the message belongs to the thread
	defer goruntime.UnlockOSThread()
	if reason := C.why_not_loaded(path); reason != nil {
		return "does not load: " + C.GoString(reason)
	}
	return "finds no device; is its driver installed?"
}

// Devices lists the GPUs and the CPU.
func Devices() (devices []Device) {
	initialize()
	cpu := C.ggml_backend_dev_by_type(C.GGML_BACKEND_DEVICE_TYPE_CPU)
	for i := range C.ggml_backend_dev_count() {
		handle := C.ggml_backend_dev_get(i)
		kind := C.ggml_backend_dev_type(handle)
		integrated := kind == C.GGML_BACKEND_DEVICE_TYPE_IGPU
		isGPU := integrated || kind == C.GGML_BACKEND_DEVICE_TYPE_GPU
		if !isGPU && handle != cpu {
			continue
		}
		var free, total C.size_t
		C.ggml_backend_dev_memory(handle, &free, &total)
		device := Device{
			Name:        C.GoString(C.ggml_backend_dev_name(handle)),
			Description: strings.TrimSpace(C.GoString(C.ggml_backend_dev_description(handle))),
			Backend:     C.GoString(C.ggml_backend_reg_name(C.ggml_backend_dev_backend_reg(handle))),
			GPU:         isGPU,
			Free:        int64(free), Total: int64(total), handle: handle,
		}
		device.Remote = strings.HasPrefix(device.Backend, "RPC")
		device.SharesMemory = !isGPU || integrated || device.isMetal() || device.isIntegratedCUDA()
		devices = append(devices, device)
	}
	return devices
}
