// One pass, in which the window rolls or slides along the columns. The other axes are cut into
// runs, as in a direct pool.
#ifndef POOLRT_NATIVE_POOL_ROLLING_H
#define POOLRT_NATIVE_POOL_ROLLING_H

#include "divisors.h"
#include "pool_direct.h"

// What keeps the reads of a roll, which run ahead and behind, within the tensor.
typedef struct roll_bounds {
    const pool_plan *plan;
    char *spare; // a row for each tap
} roll_bounds;

// Where a row's reads start, counted from its source.
static inline int64_t first_read(const pool_plan *plan, const roll *row)
{
    return row->real.begin < 0 ? -plan->kernels->lanes : 0;
}

// Runs one row from a copy of its taps.
static inline void roll_from_copy(const roll_bounds *bounds, roll *row)
{
    const pool_plan *plan = bounds->plan;
    const int64_t size = plan->element_bytes;
    const sweep *work = &row->rows;
    const int64_t behind = first_read(plan, row);
    tap_run copies = {1, plan->roll_row, 0};
    for (int a = 0; a < work->tap_axes; a++)
        copies.count *= work->taps[a].count;
    for (int64_t t = 0; t < copies.count; t++) {
        const char *from = work->source + behind * size;
        for (int64_t a = work->tap_axes - 1, rest = t; a >= 0; rest /= work->taps[a--].count)
            from += rest % work->taps[a].count * work->taps[a].source * size;
        const int64_t begin = greater(row->tensor - from, 0);
        const int64_t end = lesser(work->source_end - from, plan->roll_row * size);
        if (begin < end)
            memcpy(bounds->spare + t * plan->roll_row * size + begin, from + begin,
                   (size_t)(end - begin));
    }
    row->rows.source = bounds->spare - behind * size;
    row->rows.taps = &copies;
    row->rows.tap_axes = 1;
    row->rows.listed_taps = 0;
    plan->kernels->run_roll(row);
}

// Runs the turns of loop `level` that stay within the tensor as they are, and the rest in pieces.
static void roll_within_bounds(const roll_bounds *bounds, const roll *whole, int level,
                               int64_t reach)
{
    const int64_t size = bounds->plan->element_bytes;
    const sweep *work = &whole->rows;
    const nest_loop loop = work->loops[level];
    const nest_loop *inner = &work->loops[NEST_DEPTH - 1];
    const int64_t extent =
        reach + (level < NEST_DEPTH - 1 ? (inner->count - 1) * inner->source : 0);
    poolrt_range safe = range_of(0, loop.count);
    while (safe.begin < safe.end &&
           work->source + (safe.begin * loop.source + first_read(bounds->plan, whole)) * size <
               whole->tensor)
        safe.begin++;
    while (safe.begin < safe.end &&
           work->source + ((safe.end - 1) * loop.source + extent) * size > work->source_end)
        safe.end--;
    for (int64_t turn = 0, count = 0; turn < loop.count; turn += count) {
        const bool is_safe = turn >= safe.begin && turn < safe.end;
        roll part = *whole;
        part.rows.loops[level].count = count = is_safe ? range_size(safe) : 1;
        part.rows.source += turn * loop.source * size;
        part.rows.target += turn * loop.target * size;
        if (is_safe)
            bounds->plan->kernels->run_roll(&part);
        else if (level < NEST_DEPTH - 1)
            roll_within_bounds(bounds, &part, level + 1, reach);
        else
            roll_from_copy(bounds, &part);
    }
}

// Makes a roll along some columns of a draft's rows, and uses that up.
static inline void start_roll(const pool_plan *plan, draft *rows, poolrt_range windows,
                              const char *scratch, roll *out)
{
    const poolrt_axis *axis = &plan->axes[COLUMNS];
    const int64_t lead = plan->method == POOL_WIDE ? 0 : plan->roll_lead;
    const int64_t origin = poolrt_tap_position(axis, windows.begin, 0) + lead;
    const poolrt_range real =
        intersect(covered_by(plan, COLUMNS, windows), range_of(0, axis->image));
    out->shape = (int)ROLL_SHAPE(axis->kernel, axis->stride, axis->dilation, lead);
    out->kernel = axis->kernel;
    out->stride = axis->stride;
    out->real = range_of(real.begin - origin, real.end - origin);
    out->tensor = rows->work.source;
    rows->source_at += origin;
    rows->target_at += windows.begin;
    aim_draft(plan, rows);
    out->rows = rows->work;
    out->rows.width = range_size(windows);
    use_divisors(plan, &out->rows, COLUMNS, windows.begin, scratch);
}

static inline void roll_along_columns(const pool_plan *plan, draft *rows, poolrt_range windows,
                                      char *scratch)
{
    roll next;
    start_roll(plan, rows, windows, scratch, &next);
    sweep *work = &next.rows;
    tighten_loops(work->loops);
    const int64_t lanes = plan->kernels->lanes;
    const int64_t last_group = (work->width - 1) / lanes * lanes * next.stride;
    int64_t reach = round_up(greater(next.real.end, last_group + 1), lanes);
    for (int a = 0; a < work->tap_axes; a++)
        reach += (work->taps[a].count - 1) * work->taps[a].source;
    const roll_bounds bounds = {plan, scratch + plan->divisor_bytes};
    roll_within_bounds(&bounds, &next, NEST_DEPTH - 2, reach);
}

static inline void slide_by_vectors(const pool_plan *plan, draft *others, poolrt_range windows,
                                    char *scratch)
{
    const slide along = slide_along(plan, &others->work, COLUMNS, windows, plan->op.inner, scratch);
    others->work.along = &along;
    others->target_at += windows.begin * plan->op.inner;
    if (plan->method == POOL_SCANNED) {
        launch(plan, others);
        return;
    }
    aim_draft(plan, others);
    tighten_loops(others->work.loops);
    plan->kernels->run_ring(&others->work);
}

static inline void pool_by_rolling(const pool_plan *plan, const draft *planes, const tile *at,
                                   char *scratch)
{
    for (int64_t row = at->range[ROWS].begin; row < at->range[ROWS].end;) {
        const window_run run = run_from(plan, ROWS, row, at->range[ROWS].end);
        draft rows = with_rows(plan, planes, &run);
        if (rows.is_empty)
            sweep_columns(plan, &rows, at->range[COLUMNS], 0, plan->op.inner);
        else if (plan->method == POOL_ROLLING)
            roll_along_columns(plan, &rows, at->range[COLUMNS], scratch);
        else
            slide_by_vectors(plan, &rows, at->range[COLUMNS], scratch);
        row += run.count;
    }
}

#endif
