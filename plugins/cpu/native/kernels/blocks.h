// What a block of vectors does: reduce short windows, or slide a window along one more axis.
#ifndef POOLRT_NATIVE_BLOCKS_H
#define POOLRT_NATIVE_BLOCKS_H

#include "taps.h"

// `ways` vectors with `count` results in each.
typedef struct block {
    const settings *set;
    const tap_list *list;
    const char *source; // what `at` counts from
    reader how;
    nest_point at;
    nest_loop step; // from one vector to the next
    int ways;
    int64_t count;
} block;

INLINE void reduce_block(const block *vectors, int64_t offset, partial *totals)
{
    const int64_t size = source_bytes(vectors->how);
    reduce_listed(vectors->set, vectors->list,
                  vectors->source + (vectors->at.source + offset) * size,
                  vectors->step.source * size, vectors->how, vectors->ways, totals);
}

INLINE void sweep_block(const block *vectors)
{
    partial totals[WAYS];
    reduce_block(vectors, 0, totals);
    write_results(vectors->set, totals, vectors->at, &vectors->step, vectors->ways, vectors->count);
}

#if !INDEXED

INLINE void write_window(const block *vectors, const slide *along, int64_t window, partial *totals)
{
    settings set = *vectors->set;
    if (COUNTS_TAPS && along->divisors)
        set.divisor = (lane)(set.divisor * lane_at(along->divisors, window - along->windows.begin));
    set.divisors = NULL;
    nest_point at = vectors->at;
    at.target += (window - along->windows.begin) * along->target_step;
    write_results(&set, totals, at, &vectors->step, vectors->ways, vectors->count);
}

// A running total. A long sum is kept in two parts, so that its error stays small.
typedef struct running {
    partial recent[WAYS];
    partial earlier[WAYS];
    int terms;
} running;

INLINE running start_running(int ways)
{
    running total;
    EACH_WAY (w, ways)
        total.recent[w] = total.earlier[w] = tagged(identity(), 0);
    total.terms = 0;
    return total;
}

INLINE void add_position(running *total, const block *vectors, const slide *along, int64_t position)
{
    if ((uint64_t)position >= (uint64_t)along->axis.image)
        return;
    partial taps[WAYS];
    reduce_block(vectors, position * along->source_step, taps);
    EACH_WAY (w, vectors->ways)
        total->recent[w] = combine(total->recent[w], taps[w]);
    if (SUMS && ++total->terms % 32 == 0) {
        EACH_WAY (w, vectors->ways) {
            total->earlier[w] = combine(total->earlier[w], total->recent[w]);
            total->recent[w] = tagged(identity(), 0);
        }
    }
}

INLINE partial running_total(const running *total, int way)
{
    return SUMS ? combine(total->earlier[way], total->recent[way]) : total->recent[way];
}

// A wide window in constant time, after van Herk, Gil and Werman. The axis is cut into stretches as
// long as the kernel, so a window is the end of one stretch and the beginning of the next.
INLINE void scan_block(const block *vectors, const slide *along, int64_t window)
{
    const poolrt_axis *axis = &along->axis;
    partial(*ends)[WAYS] = (partial(*)[WAYS])(void *)along->scratch;
    while (window < along->windows.end) {
        const int64_t start = poolrt_tap_position(axis, window, 0);
        const int64_t length = axis->kernel - window * axis->stride / axis->dilation % axis->kernel;
        running total = start_running(vectors->ways);
        for (int64_t i = length - 1; i >= 0; i--) {
            add_position(&total, vectors, along, start + i * axis->dilation);
            EACH_WAY (w, vectors->ways)
                ends[i][w] = running_total(&total, w);
        }
        total = start_running(vectors->ways);
        for (int64_t i = 0, next = length; i < length && window < along->windows.end;
             i += axis->stride) {
            for (; next < i + axis->kernel; next++)
                add_position(&total, vectors, along, start + next * axis->dilation);
            partial totals[WAYS];
            EACH_WAY (w, vectors->ways)
                totals[w] = combine(ends[i][w], running_total(&total, w));
            write_window(vectors, along, window, totals);
            window += axis->dilation;
        }
    }
}

// Dilation deals the windows into phases that share no position.
INLINE void slide_block(const block *vectors, const slide *along)
{
    const int64_t end = lesser(along->windows.begin + along->axis.dilation, along->windows.end);
    for (int64_t first = along->windows.begin; first < end; first++)
        scan_block(vectors, along, first);
}

#endif

#endif
