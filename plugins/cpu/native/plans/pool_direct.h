// From windows to sweeps. Neighbouring windows with the same real taps share one; a window that
// padding cuts short gets its own, across all the planes and rows of the tile.
#ifndef POOLRT_NATIVE_POOL_DIRECT_H
#define POOLRT_NATIVE_POOL_DIRECT_H

#include "pool_plan.h"

// A sweep in the making. The nest's loops are over planes, rows and columns.
typedef struct draft {
    sweep work;
    int64_t source_at; // elements to add to the sweep's pointers
    int64_t target_at;
    bool is_empty;
} draft;

static const draft blank_draft = {0};

enum { PLANE_LOOP, ROW_LOOP, COLUMN_LOOP };

// Windows whose real taps differ only by the stride.
typedef struct window_run {
    int64_t first;
    int64_t count;
    poolrt_taps taps; // of the first
    int64_t divisor;
} window_run;

static inline window_run run_from(const pool_plan *plan, int d, int64_t window, int64_t end)
{
    const poolrt_axis *axis = &plan->axes[d];
    const poolrt_range inside = plan->all_real[d];
    window_run run = {window, 1, {0, axis->dilation, axis->kernel}, axis->kernel};
    if (window >= inside.begin && window < inside.end) {
        run.count = lesser(end, inside.end) - window;
        run.taps.first = poolrt_tap_position(axis, window, 0);
    } else {
        run.taps = poolrt_window_taps(&plan->op, axis, window);
        run.divisor = plan->op.flags & POOLRT_COUNT_PADDING
                          ? poolrt_window_divisor(&plan->op, axis, window)
                          : run.taps.count;
    }
    return run;
}

// Gives a draft the taps of a run along one axis, where a position is `step` source elements.
// Returns the loop over the run's windows, without its step through the target.
static inline nest_loop add_taps(const pool_plan *plan, draft *to, int d, const window_run *run,
                                 int64_t step)
{
    const int64_t index_step = to->work.indices ? plan->axes[d].index_step : 0;
    if (plan->counts_taps)
        to->work.divisor *= (double)run->divisor;
    if (run->taps.count == 0) {
        to->is_empty = true;
        return loop_of(run->count, 0, 0, 0);
    }
    to->source_at += run->taps.first * step;
    to->work.aside += run->taps.first * index_step;
    if (run->taps.count > 1) {
        const tap_run taps = {run->taps.count, run->taps.step * step, run->taps.step * index_step};
        to->work.taps[to->work.tap_axes++] = taps;
    }
    const int64_t stride = run->count > 1 ? plan->axes[d].stride : 0;
    return loop_of(run->count, stride * step, 0, stride * index_step);
}

// Puts the longest loop innermost, where LANES of its windows are finished at once.
static inline void order_for_folding(nest_loop *loops, int64_t lanes)
{
    for (int i = NEST_DEPTH - 2; i >= 0; i--) {
        const nest_loop inner = loops[NEST_DEPTH - 1];
        if (2 * inner.count <= lanes && loops[i].count > inner.count) {
            loops[NEST_DEPTH - 1] = loops[i];
            loops[i] = inner;
        }
    }
}

// Axes with one tap are left out of a sweep, but one with none at all would be empty.
static inline void give_a_tap(sweep *work)
{
    static const int64_t lone_tap = 0;
    if (work->tap_axes == 0 && work->listed_taps == 0) {
        work->listed_taps = 1;
        work->tap_offsets = &lone_tap;
    }
}

// Gives a draft's sweep its final pointers.
static inline void aim_draft(const pool_plan *plan, draft *next)
{
    sweep *work = &next->work;
    const int64_t lane_bytes = plan->kernels->lane_bytes;
    if (next->is_empty) {
        work->tap_axes = work->listed_taps = 0;
        work->folded = false;
        work->along = NULL;
        work->aside = work->indices ? -1 : work->aside;
        work->lane_aside = work->indices ? 0 : work->lane_aside;
        for (int i = 0; i < NEST_DEPTH; i++) {
            work->loops[i].source = work->loops[i].target;
            work->loops[i].aside = work->indices ? 0 : work->loops[i].aside;
        }
    } else {
        work->source += next->source_at * (work->from_input ? plan->element_bytes : lane_bytes);
        give_a_tap(work);
    }
    work->target += next->target_at * (work->to_output ? plan->element_bytes : lane_bytes);
    if (work->indices)
        work->indices += next->target_at;
}

// Runs a draft, and uses it up.
static inline void launch(const pool_plan *plan, draft *next)
{
    sweep *work = &next->work;
    aim_draft(plan, next);
    nest_loop *columns = &work->loops[COLUMN_LOOP];
    const int64_t widest_stride = plan->kernels->lanes > 1 ? MAX_LANE_STRIDE : 1;
    if (!work->folded && work->width == 1 && columns->count > 1 && columns->target == 1 &&
        columns->source <= (work->along ? 1 : widest_stride)) {
        work->width = columns->count;
        work->stride = columns->source;
        work->lane_aside = columns->aside;
        columns->count = 1;
    }
    tighten(work->loops, &work->width, loop_of(1, work->stride, !work->folded, work->lane_aside));
    if (work->folded) {
        order_for_folding(work->loops, plan->kernels->lanes);
        work->lane_aside = columns->aside;
    }
    plan->kernels->run_sweep(work);
}

// Completes a draft with each run of the tile's columns, and runs it. In the source, position
// `origin` is at the draft's start, and a position is `step` elements.
static inline void sweep_columns(const pool_plan *plan, const draft *rows, poolrt_range columns,
                                 int64_t origin, int64_t step)
{
    double row_taps = 1;
    for (int a = 0; a < rows->work.tap_axes; a++)
        row_taps *= (double)rows->work.taps[a].count;
    for (int64_t window = columns.begin; window < columns.end;) {
        const window_run run = run_from(plan, COLUMNS, window, columns.end);
        const poolrt_range inside = plan->all_real[COLUMNS];
        // Not the run's own length: the order of a sum must not depend on the tiles.
        const int64_t alike =
            window >= inside.begin && window < inside.end ? range_size(inside) : 1;
        draft next = *rows;
        next.source_at -= origin * step;
        next.target_at += window * plan->pooled_steps[COLUMNS];
        next.work.loops[COLUMN_LOOP] = add_taps(plan, &next, COLUMNS, &run, step);
        next.work.loops[COLUMN_LOOP].target = plan->pooled_steps[COLUMNS];
        next.work.folded = run.taps.count > 1 && should_fold(plan, alike, run.taps.count, row_taps);
        launch(plan, &next);
        window += run.count;
    }
}

// Leaves a row of adaptive windows to the kernel, which spares a sweep for each.
static inline void walk_columns(const pool_plan *plan, draft *rows, poolrt_range columns)
{
    slide along = {plan->axes[COLUMNS], columns, plan->op.inner, plan->op.inner, NULL, NULL};
    along.axis.index_step = rows->work.indices ? along.axis.index_step : 0;
    rows->work.along = &along;
    rows->work.adapts = true;
    rows->target_at += columns.begin * plan->op.inner;
    launch(plan, rows);
    rows->work.along = NULL;
}

// The tensors of one execution.
typedef struct pool_tensors {
    const char *input;
    char *output;
    int64_t *indices;
    int64_t first_index;
} pool_tensors;

// A draft from the input to the output, for the tile's planes, channels and leading axes.
static inline void start_draft(const pool_plan *plan, const pool_tensors *tensors, const tile *at,
                               tap_run *taps, draft *out)
{
    const poolrt_op *op = &plan->op;
    const int64_t plane = at->range[PLANES].begin;
    const int64_t channel = at->range[CHANNELS].begin;
    sweep *work = &out->work;
    *out = blank_draft;
    work->taps = taps;
    work->ahead = plan->ahead;
    work->from_memory = plan->from_memory;
    work->source = tensors->input;
    work->source_end = tensors->input + op->outer * plan->image_steps[PLANES] * plan->element_bytes;
    work->target = tensors->output;
    work->indices = tensors->indices;
    work->from_input = work->to_output = work->divides = true;
    // A global pool reads its rows in better order as a batch.
    work->lists_many = !plan->is_global;
    work->loops[PLANE_LOOP] = loop_of(range_size(at->range[PLANES]), plan->image_steps[PLANES],
                                      plan->pooled_steps[PLANES], 0);
    work->width = range_size(at->range[CHANNELS]);
    work->stride = 1;
    work->divisor = op->divisor ? (double)op->divisor : 1;
    work->op = op;
    if (work->indices) {
        work->loops[PLANE_LOOP].aside = op->outer_step;
        work->aside = tensors->first_index + plane * op->outer_step + channel * op->inner_step;
        work->lane_aside = op->inner_step;
    }
    out->source_at = plane * plan->image_steps[PLANES] + channel;
    out->target_at = plane * plan->pooled_steps[PLANES] + channel;
    for (int d = plan->tiles.first_axis; d < ROWS; d++) {
        const window_run run = run_from(plan, d, at->range[d].begin, at->range[d].end);
        add_taps(plan, out, d, &run, plan->image_steps[d]);
        out->target_at += run.first * plan->pooled_steps[d];
    }
}

static inline draft with_rows(const pool_plan *plan, const draft *planes, const window_run *run)
{
    draft rows = *planes;
    rows.target_at += run->first * plan->pooled_steps[ROWS];
    rows.work.loops[ROW_LOOP] = add_taps(plan, &rows, ROWS, run, plan->image_steps[ROWS]);
    rows.work.loops[ROW_LOOP].target = plan->pooled_steps[ROWS];
    rows.work.loops[COLUMN_LOOP] = loop_of(1, 0, 0, 0);
    return rows;
}

static inline void pool_directly(const pool_plan *plan, const draft *planes, const tile *at)
{
    for (int64_t row = at->range[ROWS].begin; row < at->range[ROWS].end;) {
        const window_run run = run_from(plan, ROWS, row, at->range[ROWS].end);
        draft rows = with_rows(plan, planes, &run);
        if (plan->walks_columns)
            walk_columns(plan, &rows, at->range[COLUMNS]);
        else
            sweep_columns(plan, &rows, at->range[COLUMNS], 0, plan->image_steps[COLUMNS]);
        row += run.count;
    }
}

#endif
