// A tile in two stages: along the rows into a band, then along the columns into the output.
#ifndef POOLRT_NATIVE_POOL_STAGED_H
#define POOLRT_NATIVE_POOL_STAGED_H

#include "divisors.h"
#include "pool_direct.h"

// One thread's bands, each planes x rows x columns x channels. Band 0 takes the totals of the rows,
// and the others the levels of a ladder.
typedef struct stage {
    const pool_plan *plan;
    char *scratch;
    int64_t channels;     // lanes per column
    poolrt_range columns; // the image positions that the band's rows stand for
    poolrt_range padded;  // the windows for which band 0 holds the padding already
} stage;

static inline int64_t band_start(const pool_plan *plan, int band)
{
    return (plan->divisor_bytes + plan->scan_bytes + band * plan->band_bytes) /
           plan->kernels->lane_bytes;
}

// A draft within the scratch memory, for the first `width` lanes of some rows of each plane.
static inline draft band_draft(const stage *bands, int64_t planes, int64_t rows, int64_t width)
{
    const pool_plan *plan = bands->plan;
    draft result = blank_draft;
    result.work.source = result.work.target = bands->scratch;
    result.work.source_end = bands->scratch + plan->scratch_bytes;
    result.work.loops[PLANE_LOOP] = loop_of(planes, plan->band_plane, plan->band_plane, 0);
    result.work.loops[ROW_LOOP] = loop_of(rows, plan->band_pitch, plan->band_pitch, 0);
    result.work.loops[COLUMN_LOOP] = loop_of(1, 0, 0, 0);
    result.work.width = width;
    result.work.stride = 1;
    result.work.divisor = 1;
    result.work.op = &plan->op;
    return result;
}

static inline void write_padding(const stage *bands, poolrt_range columns)
{
    const pool_plan *plan = bands->plan;
    draft fill =
        band_draft(bands, longest_piece(&plan->tiles, PLANES), longest_piece(&plan->tiles, ROWS),
                   range_size(columns) * bands->channels);
    fill.is_empty = true;
    fill.target_at = band_start(plan, 0) + (columns.begin - bands->columns.begin) * bands->channels;
    if (range_size(columns) > 0)
        launch(plan, &fill);
}

// Leaves in band 0 a row of totals for each row of windows.
static inline void reduce_rows(const stage *bands, const draft *planes, poolrt_range windows,
                               poolrt_range real_columns)
{
    const pool_plan *plan = bands->plan;
    draft all = *planes;
    all.work.target = bands->scratch;
    all.work.to_output = false;
    // Adaptive rows differ in their divisors, which a sweep down a column could not follow.
    all.work.divides = plan->across == ACROSS_ONE_BY_ONE;
    all.work.loops[PLANE_LOOP].target = plan->band_plane;
    all.work.loops[ROW_LOOP] = loop_of(1, 0, 0, 0);
    all.work.loops[COLUMN_LOOP] =
        loop_of(range_size(real_columns), plan->op.inner, bands->channels, 0);
    all.source_at += real_columns.begin * plan->op.inner;
    all.target_at =
        band_start(plan, 0) + (real_columns.begin - bands->columns.begin) * bands->channels;
    if (plan->scans_rows && !all.is_empty) {
        const slide down = {plan->axes[ROWS], windows, plan->image_steps[ROWS],
                            plan->band_pitch, NULL,    bands->scratch + plan->divisor_bytes};
        all.work.along = &down;
        launch(plan, &all);
        return;
    }
    if (plan->walks_rows && !all.is_empty) {
        const slide down = {plan->axes[ROWS], windows, plan->image_steps[ROWS],
                            plan->band_pitch, NULL,    NULL};
        all.work.along = &down;
        all.work.adapts = true;
        launch(plan, &all);
        return;
    }
    for (int64_t row = windows.begin; row < windows.end;) {
        const window_run run = run_from(plan, ROWS, row, windows.end);
        draft rows = all;
        rows.work.loops[ROW_LOOP] = add_taps(plan, &rows, ROWS, &run, plan->image_steps[ROWS]);
        rows.work.loops[ROW_LOOP].target = plan->band_pitch;
        rows.target_at += (row - windows.begin) * plan->band_pitch;
        launch(plan, &rows);
        row += run.count;
    }
}

// Builds the levels of the ladder above band 0, which `rows` spans, and lists a window's taps.
static inline void climb(const stage *bands, const draft *rows, int64_t *out_offsets)
{
    const pool_plan *plan = bands->plan;
    const ladder *steps = &plan->column_ladder;
    const int64_t step = plan->axes[COLUMNS].dilation * bands->channels;
    for (int t = 0; t < steps->tap_count; t++)
        out_offsets[t] = band_start(plan, steps->tap_levels[t]) + steps->tap_positions[t] * step;
    int64_t offsets[MAX_RADIX];
    int64_t width = rows->work.width;
    int64_t spacing = step;
    for (int level = 0; level < steps->levels; level++, spacing *= steps->radix) {
        for (int t = 0; t < steps->radix; t++)
            offsets[t] = t * spacing;
        width -= offsets[steps->radix - 1];
        draft next = *rows;
        next.work.width = width;
        next.work.listed_taps = steps->radix;
        next.work.tap_offsets = offsets;
        next.source_at = band_start(plan, level);
        next.target_at = band_start(plan, level + 1);
        launch(plan, &next);
    }
}

// Runs the last sweep; rows with the same divisor go together.
static inline void finish_rows(const pool_plan *plan, const draft *totals, poolrt_range rows)
{
    const poolrt_range whole = plan->whole_divisor[ROWS];
    for (int64_t row = rows.begin, count = 0; row < rows.end; row += count) {
        count = row >= whole.begin && row < whole.end ? lesser(rows.end, whole.end) - row : 1;
        draft next = *totals;
        next.work.loops[ROW_LOOP].count = count;
        next.source_at += (row - rows.begin) * plan->band_pitch;
        next.target_at += (row - rows.begin) * plan->pooled_steps[ROWS];
        if (plan->counts_taps)
            next.work.divisor *= (double)poolrt_window_divisor(&plan->op, &plan->axes[ROWS], row);
        launch(plan, &next);
    }
}

// `totals` is a draft from the bands to the tile's rows of the output.
static inline void reduce_columns(const stage *bands, draft *totals, const tile *at,
                                  const char *upcoming)
{
    const pool_plan *plan = bands->plan;
    const poolrt_axis *axis = &plan->axes[COLUMNS];
    const poolrt_range windows = at->range[COLUMNS];
    sweep *work = &totals->work;
    totals->target_at += windows.begin * plan->op.inner;
    if (plan->across == ACROSS_BY_SCAN) {
        const slide along =
            slide_along(plan, work, COLUMNS, windows, bands->channels, bands->scratch);
        work->along = &along;
        totals->source_at = band_start(plan, 0) - bands->columns.begin * bands->channels;
        work->source_end += axis->image * bands->channels * plan->kernels->lane_bytes;
        finish_rows(plan, totals, at->range[ROWS]);
        return;
    }
    int64_t offsets[FEW_TAPS];
    const int64_t planes = range_size(at->range[PLANES]);
    const int64_t rows = range_size(at->range[ROWS]);
    if (plan->across == ACROSS_BY_DOUBLING) {
        const int64_t lane_bytes = plan->kernels->lane_bytes;
        offsets[0] = band_start(plan, 1);
        plan->kernels->double_up(bands->scratch + offsets[0] * lane_bytes,
                                 bands->scratch + band_start(plan, 0) * lane_bytes,
                                 (planes - 1) * plan->band_plane + rows * plan->band_pitch,
                                 axis->kernel, upcoming);
        work->listed_taps = 1;
    } else {
        const draft band =
            band_draft(bands, planes, rows, range_size(bands->columns) * bands->channels);
        climb(bands, &band, offsets);
        work->listed_taps = plan->column_ladder.tap_count;
    }
    work->tap_offsets = offsets;
    use_divisors(plan, work, COLUMNS, windows.begin, bands->scratch);
    work->loops[COLUMN_LOOP] = loop_of(range_size(windows), axis->stride * bands->channels,
                                       plan->op.inner, work->divisors ? bands->channels : 0);
    finish_rows(plan, totals, at->range[ROWS]);
}

static inline void pool_in_stages(stage *bands, const draft *planes, const tile *at)
{
    const pool_plan *plan = bands->plan;
    const poolrt_range windows = at->range[COLUMNS];
    const poolrt_range covered = covered_by(plan, COLUMNS, windows);
    const poolrt_range real = intersect(covered, range_of(0, plan->axes[COLUMNS].image));
    bands->columns = holds_padding(plan) ? covered : real;
    if (windows.begin != bands->padded.begin || windows.end != bands->padded.end) {
        write_padding(bands, range_of(bands->columns.begin, real.begin));
        write_padding(bands, range_of(real.end, bands->columns.end));
        bands->padded = windows;
    }
    if (range_size(real) > 0)
        reduce_rows(bands, planes, at->range[ROWS], real);

    draft totals = band_draft(bands, range_size(at->range[PLANES]), range_size(at->range[ROWS]),
                              planes->work.width);
    totals.work.target = planes->work.target;
    totals.work.taps = planes->work.taps;
    totals.work.to_output = totals.work.divides = true;
    totals.work.loops[PLANE_LOOP].target = plan->pooled_steps[PLANES];
    totals.work.loops[ROW_LOOP].target = plan->pooled_steps[ROWS];
    totals.target_at = planes->target_at + at->range[ROWS].begin * plan->pooled_steps[ROWS];
    if (plan->across == ACROSS_ONE_BY_ONE) {
        totals.source_at = band_start(plan, 0);
        sweep_columns(plan, &totals, windows, bands->columns.begin, bands->channels);
        return;
    }
    // The input after this tile's, which is fetched while the columns keep the processor busy.
    const int64_t last_row =
        greater(lesser(covered_by(plan, ROWS, at->range[ROWS]).end, plan->axes[ROWS].image) - 1, 0);
    const int64_t next = planes->source_at +
                         (range_size(at->range[PLANES]) - 1) * plan->image_steps[PLANES] +
                         last_row * plan->image_steps[ROWS] + real.end;
    totals.work.divisor = planes->work.divisor;
    reduce_columns(bands, &totals, at, planes->work.source + next * plan->element_bytes);
}

#endif
