// A tensor while a plan is made: a shape and strides over one of the program's buffers.
//
// Transposing, slicing and broadcasting edit these fields and move no data.
#ifndef POOLRT_GRAPH_VIEW_H
#define POOLRT_GRAPH_VIEW_H

#include "graph/checked.h"

struct view {
    poolrt_dtype dtype; // unknown for an optional input that is left out
    int32_t rank;
    int32_t buffer;
    int64_t offset; // of the element at index 0, ..., 0; in elements, like the strides
    int64_t shape[POOLRT_MAX_RANK];
    int64_t strides[POOLRT_MAX_RANK]; // may be 0 or negative
};

static inline int64_t view_elements(const struct view *view)
{
    return shape_product(view->shape, view->rank);
}

static inline size_t view_bytes(const struct view *view)
{
    return (size_t)view_elements(view) * poolrt_dtype_size(view->dtype);
}

// The caller's tensor as a view of buffer 0. Fails for an invalid shape, or strides that overflow.
poolrt_status view_of_tensor(const poolrt_tensor *tensor, struct view *out_view,
                             poolrt_error *error);

// Dense means row-major without gaps. The stride of an axis of extent 1 never matters.
bool view_is_dense(const struct view *view);
void view_set_dense_strides(struct view *view);

// Axis i of the result is axis order[i] of `view`.
struct view view_transpose(const struct view *view, const int64_t *order);

// Keeps `count` positions of an axis: start, start + step, ... All must lie within it.
void view_slice(struct view *view, int axis, int64_t start, int64_t count, int64_t step);

// Gives the view another shape of as many elements, unless that takes a copy.
bool view_try_reshape(struct view *view, int rank, const int64_t *shape);

#endif
