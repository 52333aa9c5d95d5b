// Short adaptive windows along one more axis, one after the other. No two are quite alike, so
// there is no loop to run across them.
#ifndef POOLRT_NATIVE_ADAPTIVE_H
#define POOLRT_NATIVE_ADAPTIVE_H

#include "taps.h"

// `ways` consecutive vectors of one window, `length` positions long.
INLINE void reduce_adaptive(const settings *set, const tap_list *list, const slide *along,
                            const char *source, int64_t length, reader how, int ways, int64_t ahead,
                            partial *totals)
{
    const int64_t size = sizeof(element);
    EACH_WAY (w, ways)
        totals[w] = tagged(identity(), 0);
    for (int t = 0; t < list->count; t++) {
        for (int64_t i = 0; i < length; i++) {
            const char *tap = source + (list->offsets[t] + i * along->source_step) * size;
            const int64_t tag = list->tags[t] + i * along->axis.index_step;
            if (ways > 1 && ahead && list->count == 1)
                prefetch(tap + ahead, (ways + 1) * (int64_t)sizeof(elements));
            EACH_WAY (w, ways)
                totals[w] = combine(totals[w], read_tap(set, tap + w * sizeof(elements), how, tag));
        }
    }
}

INLINE void sweep_adaptive_window(const sweep *work, const settings *set, const tap_list *list,
                                  nest_point at, int64_t length)
{
    const int64_t size = sizeof(element);
    const nest_loop vectors = {0, LANES, LANES, LANES * work->lane_aside};
    const int64_t reach = list->reach + (length - 1) * work->along->source_step + LANES;
    const reader quick = {true, false, 1, NULL};
    const reader bounded = {true, true, 1, work->source_end};
    partial totals[WAYS];
    int64_t left = work->width;
    for (; left >= (int64_t)WAYS * LANES;
         left -= (int64_t)WAYS * LANES, at = advance(at, &vectors, WAYS)) {
        reduce_adaptive(set, list, work->along, work->source + at.source * size, length, quick,
                        WAYS, work->ahead, totals);
        write_results(set, totals, at, &vectors, WAYS, LANES);
    }
    for (; left > 0; left -= LANES, at = advance(at, &vectors, 1)) {
        const char *source = work->source + at.source * size;
        if (reach * size <= work->source_end - source)
            reduce_adaptive(set, list, work->along, source, length, quick, 1, 0, totals);
        else
            reduce_adaptive(set, list, work->along, source, length, bounded, 1, 0, totals);
        write_results(set, totals, at, &vectors, 1, lesser(left, LANES));
    }
}

static inline void sweep_adaptive_row(const sweep *work, const tap_list *list, nest_point row)
{
    const slide along = *work->along;
    const int64_t whole = along.axis.image / along.axis.windows;
    const int64_t part = along.axis.image % along.axis.windows;
    settings set = settings_of(work);
    // A window starts at `start` + `fraction` / windows.
    int64_t start = along.windows.begin * along.axis.image / along.axis.windows;
    int64_t fraction = along.windows.begin * along.axis.image % along.axis.windows;
    for (int64_t w = along.windows.begin; w < along.windows.end;
         w++, row.target += along.target_step) {
        const nest_point at = {row.source + start * along.source_step, row.target,
                               row.aside + start * along.axis.index_step};
        const bool carries = fraction + part >= along.axis.windows;
        fraction += part - (carries ? along.axis.windows : 0);
        const int64_t length = whole + carries + (fraction > 0);
        start += whole + carries;
        if (COUNTS_TAPS)
            set.divisor = (lane)(work->divisor * (double)length);
        sweep_adaptive_window(work, &set, list, at, length);
    }
}

static inline void sweep_adaptive(const sweep *work, const tap_list *list)
{
    for (int64_t b = 0; b < work->loops[1].count; b++)
        for (int64_t c = 0; c < work->loops[2].count; c++)
            sweep_adaptive_row(
                work, list,
                advance(nest_start(work->loops, 0, b, work->aside), &work->loops[2], c));
}

#endif
