// Tensors, and the graphs that the frontends build. A graph never changes, so threads can share it.
#ifndef POOLRT_GRAPH_H
#define POOLRT_GRAPH_H

#include "base.h"

// A rank or an extent that a graph leaves open.
#define POOLRT_DYNAMIC (-1)

// A view of the caller's memory, which needs only its element type's alignment.
typedef struct poolrt_tensor {
    void *data; // the element at index 0, ..., 0
    poolrt_dtype dtype;
    int32_t rank;
    int64_t shape[POOLRT_MAX_RANK];
    int32_t strided;                  // 0: dense and row-major, and `strides` is not read
    int64_t strides[POOLRT_MAX_RANK]; // in elements; may be 0 or negative
} poolrt_tensor;

// The bytes of a dense tensor of this type and shape; an error for an invalid or oversized one.
POOLRT_EXPORT poolrt_status poolrt_tensor_bytes(const poolrt_tensor *tensor, size_t *out_bytes,
                                                poolrt_error *error);

// An input or output as the graph declares it, without data. Type, rank and extents may be open.
typedef struct poolrt_port {
    const char *name;
    poolrt_tensor tensor;
} poolrt_port;

typedef struct poolrt_graph poolrt_graph;

// The graph owns its ports. Inputs that have a constant value are not among them.
POOLRT_EXPORT size_t poolrt_graph_input_count(const poolrt_graph *graph);
POOLRT_EXPORT size_t poolrt_graph_output_count(const poolrt_graph *graph);
POOLRT_EXPORT const poolrt_port *poolrt_graph_input(const poolrt_graph *graph, size_t index);
POOLRT_EXPORT const poolrt_port *poolrt_graph_output(const poolrt_graph *graph, size_t index);

// Like every release, this accepts NULL, and may come before the release of what was built on it.
POOLRT_EXPORT void poolrt_graph_release(poolrt_graph *graph);

#endif
