// The one strided copy, which serves transposes, slices, padding and fills.
#ifndef POOLRT_GRAPH_COPY_H
#define POOLRT_GRAPH_COPY_H

#include "graph/view.h"

struct copy_axis {
    int64_t count;
    int64_t from; // strides in bytes
    int64_t to;
};

// Nested loops, outermost first. There are at least two.
struct copy {
    int32_t element_bytes;
    int32_t rank;
    int64_t bytes;
    struct copy_axis axes[POOLRT_MAX_RANK];
};

// Orders and merges the loops for two views of one type and shape that is not empty.
struct copy copy_between(const struct view *from, const struct view *to);

// Does one of `parts` independent shares. The pointers are to the elements at index 0, ..., 0.
void copy_run(const struct copy *copy, const void *from, void *to, uint32_t part, uint32_t parts);

// Writes a view's elements in row-major order.
void copy_to_dense(const struct view *view, const void *from, void *to);

#endif
