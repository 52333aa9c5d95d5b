// The ops that move elements: unpooling, Col2Im and Im2Col.
#include "reference.h"

#include <inttypes.h>

poolrt_status reference_unpool(const poolrt_op *op, const poolrt_buffers *buffers,
                               poolrt_error *error)
{
    const int64_t *indices = buffers->input_indices;
    const int64_t image = op->axes[0].image;
    const int64_t plane = op->axes[0].windows * op->inner;
    memset(buffers->output, 0, op->outer * image * op->inner * poolrt_dtype_size(op->dtype));
    for (int64_t from = 0; from < op->outer * plane; from++) {
        if (indices[from] < 0 || indices[from] >= image)
            return poolrt_fail(error, POOLRT_INVALID,
                               "index %" PRId64 " is outside the output's %" PRId64 " positions",
                               indices[from], image);
        const int64_t to = (from / plane * image + indices[from]) * op->inner + from % op->inner;
        copy_element(op->dtype, buffers->output, to, buffers->input, from);
    }
    return POOLRT_OK;
}

// A walk over one plane of columns, in the order of memory.
typedef struct column_walk {
    const poolrt_op *op;
    grid image;
    grid taps;
    grid windows;
    int64_t tap[POOLRT_MAX_AXES];
    int64_t window[POOLRT_MAX_AXES];
} column_walk;

static column_walk walk_begin(const poolrt_op *op)
{
    column_walk walk = {.op = op};
    for (int64_t a = 0; a < op->axis_count; a++) {
        grid_add_axis(&walk.image, op->axes[a].image);
        grid_add_axis(&walk.taps, op->axes[a].kernel);
        grid_add_axis(&walk.windows, op->axes[a].windows);
    }
    return walk;
}

// False at the end of a plane, where the walk starts over.
static bool walk_next(column_walk *walk)
{
    return grid_next(&walk->windows, walk->window) || grid_next(&walk->taps, walk->tap);
}

// The position in the image's plane, or -1 in the padding.
static int64_t walk_position(const column_walk *walk)
{
    int64_t offset = 0;
    for (int64_t a = 0; a < walk->op->axis_count; a++) {
        const poolrt_axis *axis = &walk->op->axes[a];
        const int64_t position =
            walk->window[a] * axis->stride - axis->pad_begin + walk->tap[a] * axis->dilation;
        if (position < 0 || position >= axis->image)
            return -1;
        offset = offset * axis->image + position;
    }
    return offset;
}

void reference_im2col(const poolrt_op *op, const poolrt_buffers *buffers)
{
    column_walk walk = walk_begin(op);
    int64_t column = 0;
    for (int64_t outer = 0; outer < op->outer; outer++) {
        for (bool more = true; more; more = walk_next(&walk), column++) {
            const int64_t position = walk_position(&walk);
            if (position < 0)
                poolrt_element_store(op->dtype, buffers->output, column, 0);
            else
                copy_element(op->dtype, buffers->output, column, buffers->input,
                             outer * walk.image.size + position);
        }
    }
}

// Unsigned addition wraps, and gives the right bits for signed types too.
static void add_integer(size_t size, void *sums, int64_t to, const void *terms, int64_t from)
{
    switch (size) {
    case 1: ((uint8_t *)sums)[to] += ((const uint8_t *)terms)[from]; break;
    case 2: ((uint16_t *)sums)[to] += ((const uint16_t *)terms)[from]; break;
    case 4: ((uint32_t *)sums)[to] += ((const uint32_t *)terms)[from]; break;
    default: ((uint64_t *)sums)[to] += ((const uint64_t *)terms)[from]; break;
    }
}

static void col2im_integers(const poolrt_op *op, const poolrt_buffers *buffers)
{
    const size_t size = poolrt_dtype_size(op->dtype);
    column_walk walk = walk_begin(op);
    memset(buffers->output, 0, op->outer * walk.image.size * size);
    int64_t column = 0;
    for (int64_t outer = 0; outer < op->outer; outer++) {
        for (bool more = true; more; more = walk_next(&walk), column++) {
            const int64_t position = walk_position(&walk);
            if (position >= 0)
                add_integer(size, buffers->output, outer * walk.image.size + position,
                            buffers->input, column);
        }
    }
}

static void col2im_floats(const poolrt_op *op, const poolrt_buffers *buffers)
{
    reference_sum *sums = buffers->scratch;
    column_walk walk = walk_begin(op);
    int64_t column = 0;
    for (int64_t outer = 0; outer < op->outer; outer++) {
        memset(sums, 0, walk.image.size * sizeof *sums);
        for (bool more = true; more; more = walk_next(&walk), column++) {
            const int64_t position = walk_position(&walk);
            if (position >= 0)
                sums[position] += poolrt_element_load(op->dtype, buffers->input, column);
        }
        for (int64_t position = 0; position < walk.image.size; position++)
            poolrt_element_store(op->dtype, buffers->output, outer * walk.image.size + position,
                                 (double)sums[position]);
    }
}

void reference_col2im(const poolrt_op *op, const poolrt_buffers *buffers)
{
    if (is_float(op->dtype))
        col2im_floats(op, buffers);
    else
        col2im_integers(op, buffers);
}
