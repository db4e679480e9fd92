#include "shim.h"

#include <dlfcn.h>
#include <pthread.h>

#include <cstring>
#include <exception>
#include <string>

extern "C" void verbatimLog(int level, char *text);

namespace {

void log_text(enum ggml_log_level level, const char *text, void *) { verbatimLog(level, const_cast<char *>(text)); }

template <typename Result, typename Call> Result guarded(Result failure, Call call) noexcept {
    try {
        return call();
    } catch (const std::exception &error) {
        log_text(GGML_LOG_LEVEL_ERROR, error.what(), nullptr);
    } catch (...) {
        log_text(GGML_LOG_LEVEL_ERROR, "an exception of unknown type", nullptr);
    }
    return failure;
}

ggml_backend_reg *cpu_backend() {
    ggml_backend_device *device = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
    return device ? ggml_backend_dev_backend_reg(device) : nullptr;
}

// Functions come from the CPU back end in use, which may be a loaded one rather than the one built in.
template <typename Function> Function *cpu_function(const char *name) {
    ggml_backend_reg *backend = cpu_backend();
    return backend ? reinterpret_cast<Function *>(ggml_backend_reg_get_proc_address(backend, name)) : nullptr;
}

// Runs call on a new thread, and reports whether that could be started. Unused stack costs no memory.
template <typename Call> bool run_on_stack(size_t size, Call call) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    auto start = [](void *argument) -> void * {
        (*static_cast<Call *>(argument))();
        return nullptr;
    };
    bool started =
        pthread_attr_setstacksize(&attributes, size) == 0 && pthread_create(&thread, &attributes, start, &call) == 0;
    pthread_attr_destroy(&attributes);
    return started && pthread_join(thread, nullptr) == 0;
}

} // namespace

void shim_init(void) {
    llama_log_set(log_text, nullptr);
    llama_backend_init();
}

void *shim_log_callback(void) { return reinterpret_cast<void *>(log_text); }

void shim_load_backends(const char *folder) {
    guarded(false, [&] {
        // Back ends bring a copy of ggml's base library, which has a log of its own.
        if (void *base = dlopen((std::string(folder) + "/libggml-base.so.0").c_str(), RTLD_NOW | RTLD_LOCAL)) {
            if (auto set_log = reinterpret_cast<decltype(&llama_log_set)>(dlsym(base, "ggml_log_set"))) {
                set_log(log_text, nullptr);
            }
        }
        ggml_backend_load_all_from_path(folder);
        return true;
    });
}

ggml_backend_feature *shim_cpu_features(void) {
    auto features = cpu_function<ggml_backend_feature *(ggml_backend_reg *)>("ggml_backend_get_features");
    return features ? features(cpu_backend()) : nullptr;
}

bool shim_has_rpc(void) { return ggml_backend_reg_by_name("RPC") != nullptr; }

bool shim_connect(const char *address) {
    return guarded(false, [&] {
        void *add = ggml_backend_reg_get_proc_address(ggml_backend_reg_by_name("RPC"), "ggml_backend_rpc_add_server");
        ggml_backend_reg *server = add ? reinterpret_cast<ggml_backend_reg *(*)(const char *)>(add)(address) : nullptr;
        if (server) {
            ggml_backend_register(server);
        }
        return server != nullptr;
    });
}

bool shim_cuda_is_integrated(int ordinal) {
    constexpr int success = 0, attribute_integrated = 18;
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (!driver) {
        return false;
    }
    auto get_device = reinterpret_cast<int (*)(int *, int)>(dlsym(driver, "cuDeviceGet"));
    auto get_attribute = reinterpret_cast<int (*)(int *, int, int)>(dlsym(driver, "cuDeviceGetAttribute"));
    int device = 0, integrated = 0;
    const bool known = get_device && get_attribute && get_device(&device, ordinal) == success &&
                       get_attribute(&integrated, attribute_integrated, device) == success;
    dlclose(driver);
    return known && integrated;
}

llama_model *shim_load_model(const char *path, llama_model_params params) {
    return guarded<llama_model *>(nullptr, [&] { return llama_model_load_from_file(path, params); });
}

llama_context *shim_new_context(llama_model *model, llama_context_params params) {
    return guarded<llama_context *>(nullptr, [&] { return llama_init_from_model(model, params); });
}

llama_adapter_lora *shim_load_adapter(llama_model *model, const char *path) {
    return guarded<llama_adapter_lora *>(nullptr, [&] { return llama_adapter_lora_init(model, path); });
}

ggml_threadpool *shim_new_threadpool(int32_t threads, uint32_t poll) {
    auto create = cpu_function<ggml_threadpool *(ggml_threadpool_params *)>("ggml_threadpool_new");
    ggml_threadpool_params params = ggml_threadpool_params_default(threads);
    params.poll = poll;
    return create ? create(&params) : nullptr;
}

void shim_free_threadpool(ggml_threadpool *pool) { cpu_function<void(ggml_threadpool *)>("ggml_threadpool_free")(pool); }

// A loaded back end offers no call for this, but pauses the pool that it is told to leave.
void shim_pause_threadpool(ggml_threadpool *pool) {
    const auto attach = cpu_function<void(ggml_backend *, ggml_threadpool *)>("ggml_backend_cpu_set_threadpool");
    ggml_backend *backend = attach ? ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, nullptr) : nullptr;
    if (backend) {
        attach(backend, pool);
        attach(backend, nullptr);
        ggml_backend_free(backend);
    }
}

bool shim_to_floats(uint32_t type, const void *weights, float *floats, int64_t count) {
    if (type == GGML_TYPE_F32) {
        std::memcpy(floats, weights, count * sizeof(float));
        return true;
    }
    const auto convert = reinterpret_cast<void (*)(const void *, float *, int64_t)>(ggml_get_type_traits(ggml_type(type))->to_float);
    if (convert) {
        convert(weights, floats, count);
    }
    return convert != nullptr;
}

int32_t shim_set_adapters(llama_context *context, llama_adapter_lora **adapters, float *scales, size_t count) {
    return guarded<int32_t>(SHIM_FAILED, [&] { return compat_set_adapters(context, adapters, scales, count); });
}

int32_t shim_decode(llama_context *context, compat_batch batch) {
    if (batch.together) {
        llama_set_causal_attn(context, false);
    }
    const int32_t status = guarded<int32_t>(SHIM_FAILED, [&] {
        const int32_t status = compat_decode(context, batch);
        llama_synchronize(context); // a GPU returns early, and steps are timed
        return status;
    });
    if (batch.together) {
        llama_set_causal_attn(context, true);
    }
    return status;
}

int32_t shim_piece(const llama_vocab *vocab, int32_t token, char *piece, int32_t capacity) {
    return guarded<int32_t>(SHIM_FAILED, [&] { return llama_token_to_piece(vocab, token, piece, capacity, 0, true); });
}

int32_t shim_tokenize(const llama_vocab *vocab, const char *text, int32_t length, int32_t *tokens, int32_t capacity) {
    constexpr size_t stack_per_byte = 2048; // several times what the deepest pre-tokenizer was measured to use
    constexpr size_t megabyte = 1 << 20;
    constexpr int32_t fits_any_stack = 32;
    int32_t count = SHIM_FAILED;
    auto tokenize = [&] {
        count = guarded<int32_t>(SHIM_FAILED,
                                 [&] { return llama_tokenize(vocab, text, length, tokens, capacity, false, false); });
    };
    if (length <= fits_any_stack) {
        tokenize();
    } else if (!run_on_stack((length * stack_per_byte / megabyte + 2) * megabyte, tokenize)) {
        return SHIM_FAILED;
    }
    return count;
}
