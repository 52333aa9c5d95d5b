// A small window along the lanes, by shuffles, which cost less than loads.
#ifndef POOLRT_NATIVE_SHIFTING_H
#define POOLRT_NATIVE_SHIFTING_H

#include "reduction.h"

// One of ROLL_SHAPES, as constants that a body is inlined for.
typedef struct small_window {
    int kernel;
    int stride;
    int dilation;
    int lead;
} small_window;

// A row is read in groups of `stride` vectors. Each gives a vector of results, with help from its
// neighbours, and phase p of a group is its lanes p, p + stride, ...
typedef struct group {
    vector phases[MAX_LANE_STRIDE];
} group;

INLINE group group_of(const vector *vectors, int stride)
{
    group result;
    EACH_WAY (p, stride)
        result.phases[p] = every_nth(vectors, stride, p);
    return result;
}

// The windows of the middle group of three. An index goes up by `index_step` at each position.
INLINE partial reduce_group(const group *near, small_window shape, int64_t index_step)
{
    partial total = tagged(identity(), 0);
    EACH_WAY (t, shape.kernel) {
        const int offset = t * shape.dilation - shape.lead + LANES * shape.stride;
        const int p = offset % shape.stride;
        const int by = offset / shape.stride;
        const group *from = &near[by / (LANES + 1)];
        const partial tap =
            tagged(shifted(from[0].phases[p], from[1].phases[p], by - by / (LANES + 1) * LANES),
                   t * shape.dilation * index_step);
        total = t == 0 ? tap : combine(total, tap);
    }
    return total;
}

#endif
