// Col2Im as a gather. Rows of the image that lie a stride apart, and have the same taps, share one.
#ifndef POOLRT_NATIVE_COL2IM_GATHER_H
#define POOLRT_NATIVE_COL2IM_GATHER_H

#include "columns.h"

// The taps that reach a position of the image, where stride or dilation is 1.
typedef struct reaching {
    int64_t first; // through the columns, like the step
    int64_t step;
    int64_t count;
    int64_t alike; // positions, a stride apart from this one on, whose taps are the same
} reaching;

static inline reaching taps_at(const columns_plan *plan, int d, int64_t position)
{
    const poolrt_axis *axis = &plan->axes[d];
    int64_t window = position + axis->pad_begin;
    int64_t tap = 0;
    if (axis->stride > 1) {
        tap = window % axis->stride;
        window /= axis->stride;
    }
    reaching taps = {0, 0, 0, axis->image};
    for (; tap < axis->kernel; tap += axis->stride, window -= axis->dilation) {
        if (window >= axis->windows)
            continue;
        taps.alike = lesser(taps.alike, window < 0 ? -window : axis->windows - window);
        if (window >= 0 && taps.count++ == 0)
            taps.first = tap * plan->tap_steps[d] + window * plan->window_steps[d];
    }
    if (taps.count > 1)
        taps.step = axis->stride * plan->tap_steps[d] - axis->dilation * plan->window_steps[d];
    return taps;
}

// Lists each of `count` offsets with each tap, and returns how many that makes.
static inline int with_each_tap(const int64_t *earlier, int count, reaching taps, int64_t *out)
{
    for (int64_t i = count - 1; i >= 0; i--)
        for (int64_t t = taps.count - 1; t >= 0; t--)
            out[i * taps.count + t] = earlier[i] + taps.first + t * taps.step;
    return count * (int)taps.count;
}

// `planes` is the tile's first plane of the columns, and `image` its first element.
static inline void gather_tile(const columns_plan *plan, const tile *at, const char *columns,
                               const char *planes, char *image)
{
    const poolrt_range rows = at->range[ROWS];
    const int64_t stride = lesser(plan->axes[ROWS].stride, range_size(rows));
    int64_t leading[MOST_GATHERED];
    int64_t offsets[MOST_GATHERED];
    int count = 1;
    leading[0] = 0;
    for (int d = plan->tiles.first_axis; d < ROWS; d++)
        count = with_each_tap(leading, count, taps_at(plan, d, at->range[d].begin), leading);
    gather work;
    work.columns = plan->axes[COLUMNS];
    work.tap_step = plan->tap_steps[COLUMNS];
    work.tensor = columns;
    work.image.source = planes;
    work.image.source_end = end_of_columns(plan, columns);
    work.row_offsets = offsets;
    work.first_position = at->range[COLUMNS].begin / work.columns.stride;
    work.image.width = range_size(at->range[COLUMNS]);
    for (int64_t phase = rows.begin; phase < rows.begin + stride; phase++) {
        for (int64_t row = phase, alike = 0; row < rows.end; row += alike * stride) {
            const reaching taps = taps_at(plan, ROWS, row);
            alike = lesser(taps.alike, divide_up(rows.end - row, stride));
            work.row_taps = with_each_tap(leading, count, taps, offsets);
            work.image.target =
                image + (row - rows.begin) * plan->image_steps[ROWS] * plan->element_bytes;
            work.image.loops[1] = loop_of(range_size(at->range[PLANES]), plan->tap_steps[PLANES],
                                          plan->image_steps[PLANES], 0);
            work.image.loops[2] =
                loop_of(alike, plan->window_steps[ROWS], stride * plan->image_steps[ROWS], 0);
            plan->kernels->gather_rows(&work);
        }
    }
}

#endif
