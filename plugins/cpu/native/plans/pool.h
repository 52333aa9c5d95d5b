// Planning a pool, and running its tiles by the method that the plan chose.
#ifndef POOLRT_NATIVE_POOL_H
#define POOLRT_NATIVE_POOL_H

#include "pool_method.h"
#include "pool_rolling.h"
#include "pool_scratch.h"
#include "pool_staged.h"
#include "pool_tiling.h"
#include "pool_whole_tiles.h"

// The method decides the order of a sum, so it must not depend on the number of threads.
static inline void choose_pool(pool_plan *plan, const poolrt_op *op, const instance *kernels)
{
    memset(plan, 0, sizeof *plan);
    poolrt_op_copy(&plan->op, op);
    plan->kernels = kernels;
    plan->element_bytes = (int64_t)poolrt_dtype_size(op->dtype);
    const bool is_split = split_long_window(&plan->op, kernels->lanes);
    plan->tiles.first_axis = (int)lesser(CHANNELS - plan->op.axis_count, ROWS);
    describe_geometry(plan);
    plan->across = ACROSS_ONE_BY_ONE;
    plan->method = is_split ? POOL_STAGED : choose_method(plan);
}

static inline void fit_pool(pool_plan *plan, const machine *cpu)
{
    choose_tiles(plan, cpu);
    lay_out_scratch(plan);
    // Past the rows in use, for an input that the cache cannot have kept.
    const int64_t rows =
        plan->axes[ROWS].image > 1 ? lesser(span_of(plan, ROWS, 2), plan->axes[ROWS].image) : 0;
    const int64_t bytes = plan->op.outer * plan->image_steps[PLANES] * plan->element_bytes;
    plan->from_memory = bytes > 16 * cpu->l2_bytes;
    if (bytes > cpu->l2_bytes)
        plan->ahead = rows * plan->image_steps[ROWS] * plan->element_bytes + PREFETCH_BYTES;
}

static inline void plan_pool(pool_plan *plan, const poolrt_op *op, const machine *cpu)
{
    choose_pool(plan, op, cpu->kernels);
    fit_pool(plan, cpu);
}

static inline void pool_tiles(const pool_plan *plan, const pool_tensors *tensors, char *scratch,
                              poolrt_range numbers)
{
    stage bands = {plan, scratch, longest_piece(&plan->tiles, CHANNELS), {0, 0}, {0, 0}};
    list_divisors(plan, COLUMNS, scratch);
    list_divisors(plan, ROWS, scratch);
    tile at = tile_at(&plan->tiles, numbers.begin);
    for (int64_t n = numbers.begin; n < numbers.end; n++, next_tile(&plan->tiles, &at)) {
        tap_run taps[POOLRT_MAX_AXES];
        draft planes;
        start_draft(plan, tensors, &at, taps, &planes);
        if (plan->method == POOL_STAGED)
            pool_in_stages(&bands, &planes, &at);
        else if (plan->method == POOL_DIRECT || planes.is_empty)
            pool_directly(plan, &planes, &at);
        else if (takes_whole_tiles(plan))
            pool_whole_tile(plan, &planes, &at, scratch);
        else
            pool_by_rolling(plan, &planes, &at, scratch);
    }
}

#endif
