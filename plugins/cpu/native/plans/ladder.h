// Wide windows in logarithmic time, without the subtraction of a running sum.
//
// Level 0 is the data. Each level above it reduces `radix` taps of the one below, so that an
// element of level n covers radix^n taps. A window is then a few taps from various levels.
#ifndef POOLRT_NATIVE_LADDER_H
#define POOLRT_NATIVE_LADDER_H

#include "grid.h"

typedef struct ladder {
    int levels; // above level 0
    int radix;
    double cost; // roughly, cycles per vector
    int tap_count;
    int tap_levels[FEW_TAPS];
    int64_t tap_positions[FEW_TAPS];
} ladder;

enum { LADDER_LEVEL_COST = 2, NO_LADDER = 1 << 20, MAX_RADIX = 6 };

// Where taps may be counted twice, as in a max, the last one overlaps its neighbour. A sum takes
// its remainder from the lower levels instead.
static inline ladder ladder_of(int64_t kernel, int radix, int levels, int64_t top, bool may_overlap)
{
    ladder result;
    result.levels = levels;
    result.radix = radix;
    result.cost = NO_LADDER;
    result.tap_count = 0;
    for (int64_t covered = 0, length = top; covered < kernel; covered += length) {
        for (; !may_overlap && covered + length > kernel; levels--)
            length /= radix;
        if (result.tap_count == FEW_TAPS)
            return result;
        result.tap_levels[result.tap_count] = levels;
        result.tap_positions[result.tap_count++] = lesser(covered, kernel - length);
    }
    result.cost = result.tap_count;
    return result;
}

// The last step is taken once per window, and a level once per position, which takes `level_share`
// times as many vectors: more with a stride, and fewer where a window's channels fill little of
// one.
static inline ladder cheapest_ladder(int64_t kernel, double level_share, bool may_overlap)
{
    ladder best = ladder_of(kernel, 1, 0, 1, may_overlap);
    for (int radix = MAX_RADIX; radix >= 2; radix--) {
        int64_t top = 1;
        for (int levels = 1; top <= kernel / radix; levels++) {
            top *= radix;
            ladder next = ladder_of(kernel, radix, levels, top, may_overlap);
            next.cost += level_share * levels * (radix + LADDER_LEVEL_COST);
            if (next.cost < best.cost)
                best = next;
        }
    }
    return best;
}

#endif
