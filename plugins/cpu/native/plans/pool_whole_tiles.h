// The methods whose kernels walk both the rows and the columns: a tile is one call, padding and
// all.
#ifndef POOLRT_NATIVE_POOL_WHOLE_TILES_H
#define POOLRT_NATIVE_POOL_WHOLE_TILES_H

#include "pool_rolling.h"

// Planes that their windows cover exactly, row for row, are one tall plane.
static inline void join_planes(const pool_plan *plan, sweep *work, slide *down)
{
    nest_loop *planes = &work->loops[COLUMN_LOOP];
    const int64_t rows = range_size(down->windows) * down->axis.stride;
    if (work->indices || down->axis.kernel != down->axis.stride ||
        planes->source != rows * down->source_step || rows != down->axis.image ||
        planes->target != plan->pooled_steps[ROWS - 1])
        return;
    down->axis.image *= planes->count;
    down->windows.end *= planes->count;
    planes->count = 1;
}

// Uses up the draft.
static inline void pool_whole_tile(const pool_plan *plan, draft *planes, const tile *at,
                                   char *scratch)
{
    const poolrt_axis *columns = &plan->axes[COLUMNS];
    const poolrt_range rows = at->range[ROWS];
    roll next;
    sweep *work = &next.rows;
    planes->target_at += rows.begin * plan->pooled_steps[ROWS];
    start_roll(plan, planes, at->range[COLUMNS], scratch, &next);
    slide down = slide_along(plan, work, ROWS, rows, plan->image_steps[ROWS], scratch);
    work->along = &down;
    work->loops[COLUMN_LOOP] = work->loops[PLANE_LOOP];
    if (work->indices) {
        work->aside += poolrt_tap_position(&down.axis, rows.begin, 0) * down.axis.index_step -
                       columns->pad_begin * columns->index_step;
        work->lane_aside = columns->stride * columns->index_step;
    }
    if (plan->method == POOL_WIDE) {
        plan->kernels->run_wide_roll(&next, plan->wide_row_bytes);
    } else if (plan->method == POOL_FLAT) {
        plan->kernels->run_flat(&next);
    } else {
        join_planes(plan, work, &down);
        plan->kernels->run_strips(&next);
    }
}

#endif
