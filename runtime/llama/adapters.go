package llama

// #include "shim.h"
import "C"

// Adapter is a LoRA adapter's GGUF file, and the factor on its changes.
type Adapter struct {
	Path  string
	Scale float32
}

// adapters are those of a model, which all its contexts apply.
type adapters struct {
	handles []*C.struct_llama_adapter_lora
	scales  []C.float
}

func (m *Model) loadAdapters() error {
	for _, adapter := range m.options.Adapters {
		handle := C.shim_load_adapter(m.handle, m.arrays.text(adapter.Path))
		if handle == nil {
			return failure("the engine cannot apply the adapter " + adapter.Path)
		}
		m.adapters.handles = append(m.adapters.handles, handle)
		m.adapters.scales = append(m.adapters.scales, C.float(adapter.Scale))
	}
	return nil
}

func (a *adapters) apply(context *C.struct_llama_context) error {
	if len(a.handles) > 0 && C.shim_set_adapters(context, &a.handles[0], &a.scales[0], C.size_t(len(a.handles))) != 0 {
		return failure("the engine cannot apply the adapters")
	}
	return nil
}

func (a *adapters) free() {
	for _, handle := range a.handles {
		C.llama_adapter_lora_free(handle)
	}
}
