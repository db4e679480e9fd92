#include "single.h"

#include <thread>
#include <vector>

#include "../kernels.h"

namespace {

ggml_tensor tensor_of(int32_t type, void *data, int64_t width, int64_t height, int64_t planes) {
    const ggml_type_traits &traits = *ggml_get_type_traits(ggml_type(type));
    ggml_tensor tensor = {};
    tensor.type = ggml_type(type);
    tensor.data = data;
    const int64_t counts[] = {width, height, planes, 1};
    memcpy(tensor.ne, counts, sizeof counts);
    tensor.nb[0] = traits.type_size;
    tensor.nb[1] = width / traits.blck_size * traits.type_size;
    tensor.nb[2] = height * tensor.nb[1];
    tensor.nb[3] = planes * tensor.nb[2];
    return tensor;
}

} // namespace

void single_unpack(int32_t type, const void *weights, float *values, int64_t count) {
    if (type == GGML_TYPE_F32) {
        memcpy(values, weights, count * sizeof(float));
    } else {
        ggml_get_type_traits(ggml_type(type))->to_float(weights, values, count);
    }
}

bool single_compute(void *set, int32_t threads, single_shape shape, void *weights, float *inputs, int32_t *experts, float *results) {
    const int64_t matrix_bytes = tensor_of(shape.type, weights, shape.width, shape.height, 1).nb[2];
    const int64_t planes = experts ? shape.tokens : 1;
    ggml_tensor matrices = tensor_of(shape.type, weights, shape.width, shape.height, shape.bytes / matrix_bytes);
    ggml_tensor input = tensor_of(GGML_TYPE_F32, inputs, shape.width, shape.tokens / planes, planes);
    ggml_tensor choices = tensor_of(GGML_TYPE_F32, experts, 1, shape.tokens, 1); // as wide as their own type
    ggml_tensor node = tensor_of(GGML_TYPE_F32, results, shape.height, shape.tokens / planes, planes);
    node.src[0] = &matrices;
    node.src[1] = &input;
    node.src[2] = experts ? &choices : nullptr;

    const auto choose = set == kernels_avx2_callback()      ? product_kernel<avx2_kernels>
                        : set == kernels_avxvnni_callback() ? product_kernel<avxvnni_kernels>
                                                            : product_kernel<avx512_kernels>;
    const Kernel kernel = choose(&node, true);
    kernels_team team = {}, end = {};
    std::vector<std::thread> workers;
    for (int thread = 0; kernel && thread < threads; thread++) {
        workers.emplace_back([&, thread] {
            kernel(&node, thread, threads, &team);
            meet(&end, thread, threads, nullptr); // as in the engine, a thread's memory outlasts the node
        });
    }
    for (std::thread &worker : workers) {
        worker.join();
    }
    return kernel;
}
