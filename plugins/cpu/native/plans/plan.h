// The plan for any op, and running a share of its tiles.
#ifndef POOLRT_NATIVE_PLAN_H
#define POOLRT_NATIVE_PLAN_H

#include "col2im.h"
#include "im2col.h"
#include "pool_transposed.h"
#include "unpool.h"

#include <poolrt/plugin.h>

typedef struct native_plan {
    poolrt_op_kind kind;
    int64_t tile_count;
    int64_t scratch_bytes; // for each thread
    transposition turn;
    union {
        pool_plan pool;
        columns_plan columns;
        unpool_plan unpool;
    } as;
} native_plan;

static inline void make_plan(native_plan *plan, const poolrt_op *op, const machine *cpu)
{
    plan->kind = op->kind;
    plan->scratch_bytes = 0;
    if (op->kind == POOLRT_MAX_UNPOOL) {
        plan_unpool(&plan->as.unpool, op, cpu);
        plan->tile_count = tile_count(&plan->as.unpool.tiles);
    } else if (op->kind == POOLRT_COL2IM || op->kind == POOLRT_IM2COL) {
        plan_columns(&plan->as.columns, op, cpu);
        plan->tile_count = tile_count(&plan->as.columns.tiles);
        plan->scratch_bytes = round_up(plan->as.columns.scratch_bytes, WIDEST_VECTOR);
    } else {
        plan_pool(&plan->as.pool, op, cpu);
        plan->tile_count = tile_count(&plan->as.pool.tiles);
        plan->scratch_bytes = plan->as.pool.scratch_bytes;
        plan->turn.movers = NULL;
        if (should_transpose(&plan->as.pool, cpu)) {
            plan_transposed(&plan->turn, &plan->as.pool, cpu);
            plan->tile_count = plan->turn.groups;
            plan->scratch_bytes = plan->turn.scratch_bytes;
        }
    }
}

// Returns an unpooling index that is out of range, or NULL.
static inline const int64_t *run_tiles(const native_plan *plan, const poolrt_buffers *buffers,
                                       char *scratch, poolrt_range tiles)
{
    const pool_tensors tensors = {(const char *)buffers->input, (char *)buffers->output,
                                  (int64_t *)buffers->output_indices, 0};
    switch (plan->kind) {
    case POOLRT_MAX_UNPOOL:
        return unpool_tiles(&plan->as.unpool, tensors.input,
                            (const int64_t *)buffers->input_indices, tensors.output, tiles);
    case POOLRT_COL2IM:
        col2im_tiles(&plan->as.columns, tensors.input, tensors.output, scratch, tiles);
        return NULL;
    case POOLRT_IM2COL:
        im2col_tiles(&plan->as.columns, tensors.input, tensors.output, scratch, tiles);
        return NULL;
    default:
        if (plan->turn.movers)
            pool_groups(&plan->turn, &plan->as.pool, &tensors, scratch, tiles);
        else
            pool_tiles(&plan->as.pool, &tensors, scratch, tiles);
        return NULL;
    }
}

#endif
