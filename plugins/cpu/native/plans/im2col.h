// Im2Col: each tap of a tile of windows is a copy of some rows, with zeros round it.
#ifndef POOLRT_NATIVE_IM2COL_H
#define POOLRT_NATIVE_IM2COL_H

#include "columns.h"

typedef struct im2col_tile {
    const columns_plan *plan;
    const char *image_end;
    char *phases;
    tile at;
} im2col_tile;

// The tile's planes of some windows of one tap, as a target.
static inline row_set window_rows(const im2col_tile *job, char *tap, poolrt_range rows,
                                  poolrt_range columns)
{
    const columns_plan *plan = job->plan;
    row_set result = {NULL, NULL, NULL, {{1, 0, 0, 0}}, range_size(columns), false};
    result.target =
        tap + (rows.begin * plan->window_steps[ROWS] + columns.begin) * plan->element_bytes;
    result.loops[1] = loop_of(range_size(job->at.range[PLANES]), plan->tap_steps[PLANES],
                              plan->tap_steps[PLANES], 0);
    result.loops[2] =
        loop_of(range_size(rows), plan->window_steps[ROWS], plan->window_steps[ROWS], 0);
    return result;
}

static inline void write_zeros(const im2col_tile *job, char *tap, poolrt_range rows,
                               poolrt_range columns)
{
    if (range_size(rows) > 0 && range_size(columns) > 0)
        run_rows(job->plan->kernels->copy_rows, window_rows(job, tap, rows, columns));
}

// Turns image rows into rows of phases, if they are not that already, and returns the position
// that these start at.
static inline int64_t split_into_phases(const im2col_tile *job, row_set *image)
{
    const columns_plan *plan = job->plan;
    const poolrt_axis *axis = &plan->axes[COLUMNS];
    const poolrt_range windows = job->at.range[COLUMNS];
    const poolrt_range real =
        intersect(range_of(0, axis->image),
                  range_of(poolrt_tap_position(axis, windows.begin, 0),
                           poolrt_tap_position(axis, windows.end - 1, axis->kernel - 1) + 1));
    if (plan->in_place || range_size(real) == 0)
        return 0;
    image->source += real.begin * plan->element_bytes;
    image->target = job->phases;
    image->loops[1].target = plan->plane_pitch;
    image->loops[2].target = plan->row_pitch;
    image->width = range_size(real);
    plan->kernels->deinterleave(image, plan->phases, plan->phase_pitch);
    image->source = job->phases;
    image->source_end = job->phases + plan->scratch_bytes;
    image->loops[1].source = plan->plane_pitch;
    image->loops[2].source = plan->row_pitch;
    return real.begin;
}

// The rows of `to`, with those of `from` as their source, `offset` bytes along.
static inline row_set copy_of(const row_set *from, int64_t offset, row_set to)
{
    to.source = from->source + offset;
    to.source_end = from->source_end;
    to.loops[1].source = from->loops[1].source;
    to.loops[2].source = from->loops[2].source;
    return to;
}

// Writes all taps along the last axis. `image` has a row for each window in `real_rows`.
static inline void copy_column_taps(const im2col_tile *job, row_set image, poolrt_range real_rows,
                                    char *first_tap)
{
    const columns_plan *plan = job->plan;
    const poolrt_axis *axis = &plan->axes[COLUMNS];
    const poolrt_range rows = job->at.range[ROWS];
    const poolrt_range columns = job->at.range[COLUMNS];
    // Where the windows tile the rows, the phases are the taps.
    const bool weaves = plan->in_place && plan->phases > 1;
    if (weaves && range_size(real_rows) > 0) {
        row_set phases = copy_of(&image, 0, window_rows(job, first_tap, real_rows, columns));
        phases.source += columns.begin * plan->phases * plan->element_bytes;
        phases.width *= plan->phases;
        plan->kernels->deinterleave(&phases, plan->phases, plan->tap_steps[COLUMNS]);
        if (range_size(real_rows) == range_size(rows))
            return;
    }
    const int64_t origin = range_size(real_rows) > 0 ? split_into_phases(job, &image) : 0;
    for (int64_t t = 0; t < axis->kernel; t++) {
        char *tap = first_tap + t * plan->tap_steps[COLUMNS] * plan->element_bytes;
        const poolrt_range real =
            intersect(columns, windows_hitting(axis, t, range_of(0, axis->image)));
        write_zeros(job, tap, range_of(rows.begin, real_rows.begin), columns);
        if (!weaves && range_size(real_rows) > 0 && range_size(real) > 0) {
            const int64_t x = poolrt_tap_position(axis, real.begin, t) - origin;
            row_set copy = copy_of(&image, phased(plan, x) * plan->element_bytes,
                                   window_rows(job, tap, real_rows, real));
            nest_loop *down = &copy.loops[2];
            // Rows of one pitch are copied as one; zeros then replace what came along between them.
            if (down->source == down->target && down->target == range_size(columns)) {
                copy.width += (down->count - 1) * down->target;
                down->count = 1;
            }
            run_rows(plan->kernels->copy_rows, copy);
        }
        write_zeros(job, tap, real_rows, range_of(columns.begin, real.begin));
        write_zeros(job, tap, real_rows, range_of(real.end, columns.end));
        write_zeros(job, tap, range_of(real_rows.end, rows.end), columns);
    }
}

// Goes through the taps of axis `d` and those after it. In the padding, `image` is NULL.
static void spread_taps(const im2col_tile *job, int d, const char *image, char *columns)
{
    const columns_plan *plan = job->plan;
    const poolrt_axis *axis = &plan->axes[d];
    const poolrt_range windows = job->at.range[d];
    const poolrt_range taps = d == ROWS ? job->at.range[ROW_TAPS] : range_of(0, axis->kernel);
    for (int64_t t = taps.begin; t < taps.end; t++) {
        const poolrt_range real =
            intersect(windows, windows_hitting(axis, t, range_of(0, image ? axis->image : 0)));
        const char *source = range_size(real) == 0
                                 ? NULL
                                 : image + poolrt_tap_position(axis, real.begin, t) *
                                               plan->image_steps[d] * plan->element_bytes;
        char *tap = columns + t * plan->tap_steps[d] * plan->element_bytes;
        if (d < ROWS) {
            spread_taps(job, d + 1, source,
                        tap + windows.begin * plan->window_steps[d] * plan->element_bytes);
            continue;
        }
        const int64_t stride = range_size(real) > 1 ? axis->stride : 1;
        row_set rows = {source, job->image_end, NULL, {{1, 0, 0, 0}}, 0, false};
        rows.loops[1] = loop_of(range_size(job->at.range[PLANES]), plan->image_steps[PLANES], 0, 0);
        rows.loops[2] = loop_of(range_size(real), stride * plan->image_steps[ROWS], 0, 0);
        copy_column_taps(job, rows, real, tap);
    }
}

static inline void im2col_tiles(const columns_plan *plan, const char *image, char *columns,
                                char *scratch, poolrt_range numbers)
{
    const int64_t image_bytes = plan->image_steps[PLANES] * plan->element_bytes;
    im2col_tile job = {plan, image + plan->outer * image_bytes, NULL,
                       tile_at(&plan->tiles, numbers.begin)};
    job.phases = scratch;
    for (int64_t n = numbers.begin; n < numbers.end; n++, next_tile(&plan->tiles, &job.at)) {
        const int64_t plane = job.at.range[PLANES].begin;
        spread_taps(&job, plan->tiles.first_axis, image + plane * image_bytes,
                    columns + plane * plan->tap_steps[PLANES] * plan->element_bytes);
    }
}

#endif
