// Walking a loop nest.
#ifndef POOLRT_NATIVE_NEST_H
#define POOLRT_NATIVE_NEST_H

#include "../instance.h"

typedef struct nest_point {
    int64_t source;
    int64_t target;
    int64_t aside;
} nest_point;

INLINE nest_point advance(nest_point point, const nest_loop *loop, int64_t steps)
{
    point.source += steps * loop->source;
    point.target += steps * loop->target;
    point.aside += steps * loop->aside;
    return point;
}

INLINE nest_loop scaled(nest_loop loop, int64_t factor)
{
    loop.source *= factor;
    loop.target *= factor;
    loop.aside *= factor;
    return loop;
}

// Where the innermost loop starts in turn (a, b) of the other two.
INLINE nest_point nest_start(const nest_loop *loops, int64_t a, int64_t b, int64_t aside)
{
    const nest_point origin = {0, 0, aside};
    return advance(advance(origin, &loops[0], a), &loops[1], b);
}

// How many bytes ahead to prefetch, for a loop that moves on by `step` bytes.
INLINE int64_t distance_ahead(int64_t step)
{
    return round_up(PREFETCH_BYTES, greater(step, 1));
}

#endif
