// Col2Im, tile by tile. One that is not gathered adds up its taps in the cache, or has only one.
#ifndef POOLRT_NATIVE_COL2IM_H
#define POOLRT_NATIVE_COL2IM_H

#include "col2im_gather.h"

typedef struct col2im_tile {
    const columns_plan *plan;
    const char *columns_end;
    char *image; // the tile's first element
    char *sums;
    tile at;
    poolrt_range column_taps;
} col2im_tile;

// The taps that can reach some positions.
static inline poolrt_range taps_reaching(const poolrt_axis *axis, poolrt_range positions)
{
    const int64_t reach = (axis->windows - 1) * axis->stride;
    const int64_t first = greater(positions.begin + axis->pad_begin - reach, 0);
    return poolrt_steps_within(-first, axis->dilation, axis->kernel,
                               greater(positions.end + axis->pad_begin - first, 0));
}

// Adds all taps along the last axis to some rows of the tile.
static inline void add_column_taps(const col2im_tile *job, const row_set *rows)
{
    const columns_plan *plan = job->plan;
    const poolrt_axis *axis = &plan->axes[COLUMNS];
    const poolrt_range positions = job->at.range[COLUMNS];
    row_set next = *rows;
    tighten_loops(next.loops);
    for (int64_t tap = job->column_taps.begin; tap < job->column_taps.end; tap++) {
        const poolrt_range windows = windows_hitting(axis, tap, positions);
        if (range_size(windows) == 0)
            continue;
        const int64_t x = poolrt_tap_position(axis, windows.begin, tap) - positions.begin;
        next.source =
            rows->source + (tap * plan->tap_steps[COLUMNS] + windows.begin) * plan->element_bytes;
        next.target = rows->target + phased(plan, x) * plan->kernels->lane_bytes;
        next.width = range_size(windows);
        plan->kernels->add_rows(&next);
    }
}

// Writes the tile from its phases.
static inline void write_sums(const col2im_tile *job)
{
    const columns_plan *plan = job->plan;
    const poolrt_range *ranges = job->at.range;
    row_set rows = {job->sums,      job->sums + plan->scratch_bytes, job->image,
                    {{1, 0, 0, 0}}, range_size(ranges[COLUMNS]),     false};
    rows.loops[1] =
        loop_of(range_size(ranges[PLANES]), plan->plane_pitch, plan->image_steps[PLANES], 0);
    rows.loops[2] = loop_of(range_size(ranges[ROWS]), plan->row_pitch, plan->image_steps[ROWS], 0);
    // Rows join where the phases of one run on into those of the next.
    const bool may_join = rows.width % plan->phases == 0;
    for (int i = 0; may_join && i < NEST_DEPTH; i++)
        rows.loops[i].source *= plan->phases;
    if (may_join)
        tighten(rows.loops, &rows.width, loop_of(1, 1, 1, 0));
    for (int i = 0; may_join && i < NEST_DEPTH; i++)
        rows.loops[i].source /= plan->phases;
    plan->kernels->interleave(&rows, plan->phases, plan->phase_pitch);
}

// Goes through the taps of axis `d` and those after it that reach the tile.
static void scatter_taps(const col2im_tile *job, int d, const char *columns)
{
    const columns_plan *plan = job->plan;
    const poolrt_axis *axis = &plan->axes[d];
    const poolrt_range positions = job->at.range[d];
    const poolrt_range taps = taps_reaching(axis, positions);
    for (int64_t tap = taps.begin; tap < taps.end; tap++) {
        const poolrt_range windows = windows_hitting(axis, tap, positions);
        if (range_size(windows) == 0)
            continue;
        const int64_t offset = tap * plan->tap_steps[d] + windows.begin * plan->window_steps[d];
        const char *source = columns + offset * plan->element_bytes;
        if (d < ROWS) {
            scatter_taps(job, d + 1, source);
            continue;
        }
        const int64_t row = poolrt_tap_position(axis, windows.begin, tap) - positions.begin;
        const int64_t stride = range_size(windows) > 1 ? axis->stride : 1;
        row_set rows = {source, job->columns_end, NULL, {{1, 0, 0, 0}}, 0, plan->prefetches};
        rows.loops[1] = loop_of(range_size(job->at.range[PLANES]), plan->tap_steps[PLANES],
                                plan->plane_pitch, 0);
        rows.loops[2] = loop_of(range_size(windows), plan->window_steps[ROWS], 0, 0);
        rows.target = job->sums + row * plan->row_pitch * plan->kernels->lane_bytes;
        rows.loops[2].target = stride * plan->row_pitch;
        add_column_taps(job, &rows);
    }
}

// Windows that lie side by side are woven straight into the image, from its top down.
static inline void weave_tile(const col2im_tile *job, const char *columns)
{
    const columns_plan *plan = job->plan;
    const poolrt_range *ranges = job->at.range;
    poolrt_range covered[CHANNELS];
    int64_t first = 0;
    for (int d = plan->tiles.first_axis; d <= COLUMNS; d++) {
        const poolrt_axis *axis = &plan->axes[d];
        covered[d] = intersect(ranges[d], range_of(0, axis->windows * axis->kernel));
        if (range_size(covered[d]) == 0)
            return;
        first += covered[d].begin % axis->kernel * plan->tap_steps[d] +
                 covered[d].begin / axis->kernel * plan->window_steps[d];
    }
    const int64_t height = plan->axes[ROWS].kernel;
    const int64_t pitch = plan->image_steps[ROWS];
    const row_set rows = {
        columns + first * plan->element_bytes,
        job->columns_end,
        job->image,
        {loop_of(range_size(ranges[PLANES]), plan->tap_steps[PLANES], plan->image_steps[PLANES], 0),
         loop_of(range_size(covered[ROWS]) / height, plan->window_steps[ROWS], height * pitch, 0),
         loop_of(height, plan->tap_steps[ROWS], pitch, 0)},
        range_size(covered[COLUMNS]),
        plan->prefetches};
    plan->kernels->interleave(&rows, plan->phases, plan->tap_steps[COLUMNS]);
}

static inline void clear_tile(const col2im_tile *job)
{
    const columns_plan *plan = job->plan;
    const poolrt_range *ranges = job->at.range;
    row_set rows = {NULL, NULL, job->image, {{1, 0, 0, 0}}, range_size(ranges[COLUMNS]), false};
    rows.loops[1] = loop_of(range_size(ranges[PLANES]), plan->image_steps[PLANES],
                            plan->image_steps[PLANES], 0);
    rows.loops[2] =
        loop_of(range_size(ranges[ROWS]), plan->image_steps[ROWS], plan->image_steps[ROWS], 0);
    run_rows(plan->kernels->copy_rows, rows);
}

static inline void col2im_tiles(const columns_plan *plan, const char *columns, char *image,
                                char *scratch, poolrt_range numbers)
{
    const int64_t size = plan->element_bytes;
    col2im_tile job = {plan,    end_of_columns(plan, columns),        NULL,
                       scratch, tile_at(&plan->tiles, numbers.begin), {0, 0}};
    const poolrt_range *ranges = job.at.range;
    for (int64_t n = numbers.begin; n < numbers.end; n++, next_tile(&plan->tiles, &job.at)) {
        job.image = image;
        for (int d = PLANES; d <= COLUMNS; d++)
            job.image += ranges[d].begin * plan->image_steps[d] * size;
        const char *planes = columns + ranges[PLANES].begin * plan->tap_steps[PLANES] * size;
        if (plan->gathers) {
            gather_tile(plan, &job.at, columns, planes, job.image);
        } else if (plan->in_place) {
            if (plan->has_margin)
                clear_tile(&job);
            weave_tile(&job, planes);
        } else {
            job.column_taps = taps_reaching(&plan->axes[COLUMNS], ranges[COLUMNS]);
            memset(scratch, 0, (size_t)plan->scratch_bytes);
            scatter_taps(&job, plan->tiles.first_axis, planes);
            write_sums(&job);
        }
    }
}

#endif
