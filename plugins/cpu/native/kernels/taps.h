// Lists of a few taps, and the reduction over one.
#ifndef POOLRT_NATIVE_TAPS_H
#define POOLRT_NATIVE_TAPS_H

#include "reduction.h"

typedef struct tap_list {
    int count;
    int64_t reach; // the largest offset
    int64_t offsets[MAX_LISTED_TAPS];
    int64_t tags[MAX_LISTED_TAPS];
} tap_list;

// Lists a sweep's taps in row-major order; false if there are more than `most`.
OUT_OF_LINE bool list_taps(const sweep *work, int most, tap_list *list)
{
    list->count = work->tap_axes ? 1 : work->listed_taps;
    list->reach = list->offsets[0] = list->tags[0] = 0;
    for (int t = 0; t < work->listed_taps; t++) {
        list->offsets[t] = work->tap_offsets[t];
        list->tags[t] = 0;
        list->reach = greater(list->reach, list->offsets[t]);
    }
    for (int a = work->tap_axes - 1; a >= 0; a--) {
        const tap_run *run = &work->taps[a];
        const int inner = list->count;
        if (run->count > most || run->count * inner > most)
            return false;
        list->count *= (int)run->count;
        for (int t = inner; t < list->count; t++) {
            list->offsets[t] = list->offsets[t - inner] + run->source;
            list->tags[t] = list->tags[t - inner] + run->index;
        }
        list->reach += (run->count - 1) * run->source;
    }
    return true;
}

// The tap that row `way` takes at turn t. In a max, where order is free, each pair of rows starts
// with the taps that they share, and so shares their combination too.
INLINE int sharing_order(int t, int way, int kernel, int stride)
{
    return !SUMS && way % 2 == 0 ? (t + stride) % kernel : t;
}

// The totals of `ways` vectors, `step` bytes apart.
INLINE void reduce_listed(const settings *set, const tap_list *list, const char *source,
                          int64_t step, reader how, int ways, partial *totals)
{
    const char *first = source + list->offsets[0] * source_bytes(how);
    EACH_WAY (w, ways)
        totals[w] = read_tap(set, first + w * step, how, 0);
    for (int t = 1; t < list->count; t++) {
        const char *tap = source + list->offsets[t] * source_bytes(how);
        EACH_WAY (w, ways)
            totals[w] = combine(totals[w], read_tap(set, tap + w * step, how, list->tags[t]));
    }
}

#endif
