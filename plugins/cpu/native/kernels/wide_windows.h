// Wide windows on contiguous rows, from the input to the output in one pass: doubling along each
// row, and down the rows a scan after van Herk, Gil and Werman. That cuts the rows into blocks as
// tall as the kernel, so a window is the end of one block and the beginning of the next.
#ifndef POOLRT_NATIVE_WIDE_WINDOWS_H
#define POOLRT_NATIVE_WIDE_WINDOWS_H

#include "doubling.h"

// A thread's rows of scratch memory, and what the rows of the input have in common.
typedef struct wide_rows {
    const roll *work;
    settings set;
    int64_t lanes;     // in a row: whole stretches, from the first window's start
    int64_t row_bytes; // in scratch memory
    char *padding;     // elements
    char *spare;
    char *beginning; // the total of the next block's rows so far
    char *ends;      // row i is the total of a block's rows from i on; the last is that of none
} wide_rows;

// Row `position` of a plane, where it can be read in whole stretches.
INLINE const char *readable_row(const wide_rows *rows, const char *plane, int64_t position)
{
    const roll *work = rows->work;
    const slide *down = work->rows.along;
    const int64_t size = sizeof(element);
    if ((uint64_t)position >= (uint64_t)down->axis.image)
        return rows->padding;
    const char *row = plane + position * down->source_step * size;
    if (row >= work->tensor && row + rows->lanes * size <= work->rows.source_end)
        return row;
    const poolrt_range real = work->real;
    memset(rows->spare, 0, (size_t)(rows->lanes * size));
    memcpy(rows->spare + real.begin * size, row + real.begin * size,
           (size_t)((real.end - real.begin) * size));
    return rows->spare;
}

INLINE stretch read_stretch(const settings *set, const char *row, int64_t lane_number)
{
    const reader how = {true, false, 1, NULL};
    stretch terms;
    EACH_WAY (w, WAYS)
        terms.vectors[w] = read_terms(set, row + (lane_number + w * LANES) * sizeof(element), how);
    return terms;
}

INLINE stretch add_stretch(stretch terms, const char *totals, int64_t lane_number)
{
    EACH_WAY (w, WAYS) {
        const vector total = load_lanes(totals + (lane_number + w * LANES) * LANE_BYTES, NULL);
        terms.vectors[w] = combine(tagged(total, 0), tagged(terms.vectors[w], 0)).value;
    }
    return terms;
}

// totals = earlier, combined with a row of the input.
static inline void add_to_totals(const wide_rows *rows, char *totals, const char *earlier,
                                 const char *row)
{
    const int64_t lanes = rows->lanes;
    for (int64_t j = 0; j < lanes; j += STRETCH_LANES)
        store_stretch(totals, j, add_stretch(read_stretch(&rows->set, row, j), earlier, j));
}

INLINE stretch keep_real(stretch row, poolrt_range real, int64_t lane_number)
{
    if (__builtin_expect(lane_number >= real.begin && lane_number + STRETCH_LANES <= real.end, 1))
        return row;
    EACH_WAY (w, WAYS)
        row.vectors[w] = keep_lanes(lanes_within(real, lane_number + w * LANES), row.vectors[w]);
    return row;
}

INLINE void write_stretch(const settings *set, stretch row, nest_point at, int64_t left, int stride)
{
    const nest_loop step = {0, 0, LANES, LANES};
    const int ways = WAYS / stride;
    partial totals[WAYS];
    EACH_WAY (w, ways)
        totals[w] = tagged(every_nth(row.vectors + w * stride, stride, 0), 0);
    if (__builtin_expect(left >= STRETCH_LANES / stride, 1)) {
        write_results(set, totals, at, &step, ways, LANES);
        return;
    }
    EACH_WAY (w, ways)
        if (left > w * LANES)
            write_results(set, &totals[w], advance(at, &step, w), &step, 1,
                          lesser(left - w * LANES, LANES));
}

// A row of windows. Given `end`, they take that, the rows in `earlier` and `row`; else `row` alone.
OUT_OF_LINE void double_row(const wide_rows *rows, const char *row, const char *earlier,
                            const char *end, int64_t target, lane divisor)
{
    const roll *columns = rows->work;
    const poolrt_range real = columns->real;
    const int64_t kernel = rows->work->kernel;
    const int64_t width = columns->rows.width;
    const int64_t aside = columns->rows.aside;
    const bool halves = columns->stride == 2;
    const int64_t pitch = columns->rows.along->source_step * (int64_t)sizeof(element);
    char *beginning = rows->beginning;
    settings set = rows->set;
    set.to_output = set.divides = true;
    set.divisor = (lane)(set.divisor * divisor);
    doubler state = start_doubling();
    for (int64_t j = rows->lanes - STRETCH_LANES; j >= 0; j -= STRETCH_LANES) {
        stretch totals = read_stretch(&set, row, j);
        if (end) {
            totals = add_stretch(totals, earlier, j);
            store_stretch(beginning, j, totals);
            totals = add_stretch(totals, end, j);
            prefetch(row + pitch + j * sizeof(element), WAYS * sizeof(elements));
        }
        totals = double_stretch(&state, keep_real(totals, real, j), kernel);
        const int64_t window = j >> halves;
        const nest_point at = {0, target + window, aside + window};
        if (halves)
            write_stretch(&set, totals, at, width - window, 2);
        else
            write_stretch(&set, totals, at, width - window, 1);
    }
}

static inline void double_plane(const wide_rows *rows, const char *plane, int64_t target)
{
    const slide *down = rows->work->rows.along;
    const poolrt_axis *axis = &down->axis;
    const int64_t last = axis->kernel - 1;
    const char *nothing = rows->ends + last * rows->row_bytes;
    for (int64_t window = down->windows.begin; window < down->windows.end;) {
        const int64_t top = poolrt_tap_position(axis, window, 0);
        for (int64_t i = last - 1; i >= 0; i--)
            add_to_totals(rows, rows->ends + i * rows->row_bytes,
                          rows->ends + (i + 1) * rows->row_bytes,
                          readable_row(rows, plane, top + i));
        for (int64_t i = 0, next = 0; i <= last && window < down->windows.end; i++) {
            const char *row = readable_row(rows, plane, top + last + i);
            const char *earlier = i == 0 ? nothing : rows->beginning;
            if (i < next) {
                add_to_totals(rows, rows->beginning, earlier, row);
                continue;
            }
            const int64_t done = window++ - down->windows.begin;
            double_row(rows, row, earlier, last > 0 ? rows->ends + i * rows->row_bytes : NULL,
                       target + done * down->target_step,
                       COUNTS_TAPS && down->divisors ? lane_at(down->divisors, done) : 1);
            next += axis->stride;
        }
    }
}

static void run_wide_roll(const roll *work, int64_t row_bytes)
{
    const sweep *all = &work->rows;
    const int64_t height = all->along->axis.kernel;
    wide_rows rows;
    rows.work = work;
    rows.set = settings_of(all);
    rows.lanes = round_up((all->width - 1) * work->stride + work->kernel, STRETCH_LANES);
    rows.row_bytes = row_bytes;
    rows.spare = all->along->scratch;
    rows.padding = rows.spare + rows.row_bytes;
    rows.beginning = rows.padding + rows.row_bytes;
    rows.ends = rows.beginning + rows.row_bytes;
    const bool reads_padding =
        height > 1 || all->along->axis.pad_begin > 0 || all->along->axis.windows > 1;
    for (int64_t j = 0; reads_padding && j < rows.lanes; j += LANES) {
        store_elements(rows.padding + j * sizeof(element), identity(), LANES);
        store_lanes(rows.ends + (height - 1) * rows.row_bytes + j * LANE_BYTES, identity(), LANES);
    }
    const nest_loop planes = all->loops[2];
    for (int64_t p = 0; p < planes.count; p++)
        double_plane(&rows, all->source + p * planes.source * (int64_t)sizeof(element),
                     p * planes.target);
}

#endif
