// Which instance of the kernels an op needs.
#ifndef POOLRT_NATIVE_CHOICE_H
#define POOLRT_NATIVE_CHOICE_H

#include "columns.h"
#include "pool_plan.h"

typedef struct instance_choice {
    int reduction;
    poolrt_dtype element;
    bool needs_plain_level;
} instance_choice;

// Whether the indices within one window differ by more than a 32-bit lane holds.
static inline bool has_long_tags(const poolrt_op *op)
{
    int64_t spread = 0;
    for (int64_t a = 0; a < op->axis_count; a++) {
        const poolrt_axis *axis = &op->axes[a];
        const int64_t extent =
            poolrt_op_is_adaptive(op) ? axis->image / axis->windows + 2 : kernel_extent(axis);
        spread += (lesser(extent, axis->image) - 1) * axis->index_step;
    }
    return spread > INT32_MAX / 2;
}

// Moving bits, like adding integers, depends only on their number.
static inline poolrt_dtype bits_of(poolrt_dtype dtype)
{
    return POOLRT_UINT8 + 2 * __builtin_ctz((unsigned)poolrt_dtype_size(dtype));
}

static inline instance_choice choose_instance(const poolrt_op *op)
{
    instance_choice choice = {REDUCE_COLUMNS, op->dtype, false};
    if (is_pool(op)) {
        choice.reduction = pool_reduction(op);
        choice.needs_plain_level = choice.reduction == REDUCE_ARGMAX && has_long_tags(op);
        return choice;
    }
    const bool is_float = POOLRT_DTYPE_BIT(op->dtype) & POOLRT_FLOAT_DTYPES;
    const int64_t terms = op->kind == POOLRT_COL2IM && is_float ? most_overlaps(op) : 1;
    if (terms > MOST_FLOAT32_TERMS && op->dtype != POOLRT_FLOAT64)
        choice.reduction = REDUCE_COLUMNS_IN_DOUBLE;
    if (terms == 1)
        choice.element = bits_of(op->dtype);
    return choice;
}

#endif
