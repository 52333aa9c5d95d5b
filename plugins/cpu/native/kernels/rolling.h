// Small windows on contiguous rows, in one pass. The rows of a window are reduced as they are
// loaded, and the window then rolls along those totals by shuffles, which cost less than loads.
#ifndef POOLRT_NATIVE_ROLLING_H
#define POOLRT_NATIVE_ROLLING_H

#include "shifting.h"
#include "taps.h"

// The constants that a body is inlined for.
typedef struct roll_variant {
    small_window shape;
    bool is_square; // the other taps are one axis, just like the columns
    int ways;       // rows at a time
} roll_variant;

// The groups before, at and after the results that are written next, for each row.
typedef struct neighbours {
    group near[WAYS][3];
} neighbours;

// A group at an end of the row, where lanes may be padding.
typedef struct edge {
    int64_t lanes; // up to the last real one that a window needs
    bits real[MAX_LANE_STRIDE];
} edge;

typedef struct row_layout {
    int64_t last; // the first of the last vector of results
    int64_t last_count;
    edge before, first, closing, after;
    vector first_divisors, middle_divisors, next_to_last_divisors, last_divisors;
} row_layout;

typedef struct roller {
    settings set;
    const tap_list *list;
    int64_t source_step; // bytes from one way to the next
    int64_t target_step;
    int64_t pitch; // in a square window, bytes from one image row to the next
    int64_t ahead;
} roller;

INLINE void reduce_rows_at(const roller *rows, const char *source, partial *totals,
                           roll_variant fixed)
{
    const reader how = {true, false, 1, NULL};
    if (!fixed.is_square) {
        reduce_listed(&rows->set, rows->list, source, rows->source_step, how, fixed.ways, totals);
        return;
    }
    // Neighbouring rows share taps, which the compiler loads once.
    UNROLLED
    for (int t = 0; t < fixed.shape.kernel; t++) {
        EACH_WAY (w, fixed.ways) {
            const int turn = sharing_order(t, w, fixed.shape.kernel, fixed.shape.stride);
            const int row = turn * fixed.shape.dilation + w * fixed.shape.stride;
            const partial tap = read_tap(&rows->set, source + row * rows->pitch, how, 0);
            totals[w] = t == 0 ? tap : combine(totals[w], tap);
        }
    }
}

// Moves the groups up, and loads the next. Of that, the vectors from `skipped` on that hold any of
// the first `lanes` are read; the rest is padding.
INLINE void load_group(const roller *rows, neighbours *groups, const char *source, const bits *real,
                       int skipped, int64_t lanes, roll_variant fixed)
{
    vector totals[WAYS][MAX_LANE_STRIDE];
    EACH_WAY (i, fixed.shape.stride) {
        partial loaded[WAYS];
        EACH_WAY (w, fixed.ways)
            totals[w][i] = identity();
        if (i < skipped || lanes <= i * LANES)
            continue;
        reduce_rows_at(rows, source + i * sizeof(elements), loaded, fixed);
        EACH_WAY (w, fixed.ways)
            totals[w][i] = real ? keep_lanes(real[i], loaded[w].value) : loaded[w].value;
    }
    EACH_WAY (w, fixed.ways) {
        groups->near[w][0] = groups->near[w][1];
        groups->near[w][1] = groups->near[w][2];
        groups->near[w][2] = group_of(totals[w], fixed.shape.stride);
    }
}

INLINE void write_windows(const roller *rows, const neighbours *groups, char *target,
                          vector divisors, int64_t count, roll_variant fixed)
{
    EACH_WAY (w, fixed.ways) {
        const vector total = reduce_group(groups->near[w], fixed.shape, 0).value;
        store_elements(target + w * rows->target_step, finish(&rows->set, total, divisors), count);
    }
}

// The processor's own prefetching loses track of interleaved streams from main memory, so each
// group fetches its share of the rows to come, in order.
INLINE void fetch_ahead(const roller *rows, const char **upcoming, roll_variant fixed)
{
    const int64_t one_row = (int64_t)sizeof(elements) * fixed.ways * fixed.shape.stride;
    if (!rows->ahead)
        return;
    const bool has_rows = fixed.is_square || rows->list->count > 1;
    if (has_rows)
        prefetch(*upcoming + one_row, one_row * (fixed.shape.stride - 1));
    prefetch(*upcoming, one_row);
    *upcoming += has_rows ? one_row * fixed.shape.stride : one_row;
}

INLINE void roll_along(const roller *rows, const row_layout *row, const char *source, char *target,
                       roll_variant fixed)
{
    const int64_t whole = (int64_t)fixed.shape.stride * LANES;
    const int64_t step = whole * (int64_t)sizeof(element);
    const char *last = target + row->last * sizeof(element);
    const bool looks_on =
        (fixed.shape.kernel - 1) * fixed.shape.dilation - fixed.shape.lead >= fixed.shape.stride;
    const int64_t first_lanes =
        fixed.shape.stride == 1 || row->last > 0 ? whole : greater(row->first.lanes, 1);
    const char *upcoming = source + rows->ahead;
    if (row->last > 0)
        fetch_ahead(rows, &upcoming, fixed);
    neighbours groups = {0};
    load_group(rows, &groups, source - step, row->before.real, fixed.shape.stride - 1,
               fixed.shape.lead ? row->before.lanes : 0, fixed);
    load_group(rows, &groups, source, row->first.real, 0, first_lanes, fixed);
    if (row->last > 0) {
        vector divisors = row->first_divisors;
        for (source += step; target + sizeof(elements) < last;
             source += step, target += sizeof(elements)) {
            fetch_ahead(rows, &upcoming, fixed);
            load_group(rows, &groups, source, NULL, 0, whole, fixed);
            write_windows(rows, &groups, target, divisors, LANES, fixed);
            divisors = row->middle_divisors;
        }
        fetch_ahead(rows, &upcoming, fixed);
        load_group(rows, &groups, source, row->closing.real, 0,
                   fixed.shape.stride == 1 ? whole : greater(row->closing.lanes, 1), fixed);
        write_windows(rows, &groups, target, row->next_to_last_divisors, LANES, fixed);
        target += sizeof(elements);
    }
    load_group(rows, &groups, source + step, row->after.real, 0,
               looks_on ? lesser(row->after.lanes, LANES) : 0, fixed);
    write_windows(rows, &groups, target, row->last_divisors, row->last_count, fixed);
}

// The group that starts `from` positions after the source.
static inline void describe_edge(const roll *work, int64_t from, edge *out)
{
    const poolrt_range real = {work->real.begin - from, work->real.end - from};
    const int64_t whole = work->stride * LANES;
    out->lanes = real.begin < whole ? greater(real.end, 0) : 0;
    for (int64_t i = 0; i < work->stride; i++)
        out->real[i] = lanes_within(real, i * LANES);
}

OUT_OF_LINE void lay_out_row(const roll *work, row_layout *row)
{
    row->last = (work->rows.width - 1) & -LANES;
    row->last_count = work->rows.width - row->last;
    describe_edge(work, -work->stride * LANES, &row->before);
    describe_edge(work, 0, &row->first);
    describe_edge(work, row->last * work->stride, &row->closing);
    describe_edge(work, (row->last + LANES) * work->stride, &row->after);
    const settings set = settings_of(&work->rows);
    row->first_divisors = divisors_at(&set, work->rows.aside);
    row->middle_divisors = divisors_at(&set, work->rows.aside + lesser(LANES, row->last));
    row->next_to_last_divisors =
        divisors_at(&set, work->rows.aside + greater(row->last - LANES, 0));
    row->last_divisors = divisors_at(&set, work->rows.aside + row->last);
}

// The last rows overlap those before them or, where there are too few, each other.
INLINE void roll_rows(const roll *work, const tap_list *list, const row_layout *row,
                      roll_variant fixed)
{
    const int64_t size = sizeof(element);
    const nest_loop planes = scaled(work->rows.loops[1], size);
    const nest_loop down = scaled(work->rows.loops[2], size);
    const int64_t block = down.count >= fixed.ways ? fixed.ways : 1;
    const nest_loop step = scaled(down, block > 1);
    const roller rows = {
        settings_of(&work->rows), list, step.source, step.target, down.source / fixed.shape.stride,
        work->rows.ahead};
    const char *source = work->rows.source;
    char *target = work->rows.target;
    for (int64_t p = planes.count; p > 0; p--, source += planes.source, target += planes.target) {
        for (int64_t next = 0; next < down.count; next += block) {
            const int64_t r = lesser(next, down.count - block);
            roll_along(&rows, row, source + r * down.source, target + r * down.target, fixed);
        }
    }
}

INLINE void roll_with(const roll *work, const tap_list *list, const row_layout *row, int kernel,
                      int stride, int dilation, int lead)
{
    const int ways = stride == 1 ? 2 : 1;
    const roll_variant square = {{kernel, stride, dilation, lead}, true, ways};
    const roll_variant other = {{kernel, stride, dilation, lead}, false, ways};
    const nest_loop *down = &work->rows.loops[2];
    if (kernel <= 5 && stride <= 2 && work->rows.tap_axes == 1 && list->count == kernel &&
        down->count >= 2 && down->source * dilation == list->offsets[1] * stride)
        roll_rows(work, list, row, square);
    else
        roll_rows(work, list, row, other);
}

static void run_roll(const roll *work)
{
    tap_list list;
    row_layout row;
    list_taps(&work->rows, MAX_LISTED_TAPS, &list);
    lay_out_row(work, &row);
    switch (work->shape) {
#define ROLL_CASE(kernel, stride, dilation, lead)                                                  \
    case ROLL_SHAPE(kernel, stride, dilation, lead):                                               \
        roll_with(work, &list, &row, kernel, stride, dilation, lead);                              \
        break;
        ROLL_SHAPES(ROLL_CASE)
    default: break;
    }
}

#endif
