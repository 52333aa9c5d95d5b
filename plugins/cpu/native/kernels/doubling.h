// A wide window along contiguous lanes, in registers. Combining a row with itself, shifted by 1, 2,
// 4, ..., doubles the window each time; the kernel's binary digits say which of those to join.
#ifndef POOLRT_NATIVE_DOUBLING_H
#define POOLRT_NATIVE_DOUBLING_H

#include "reduction.h"

enum { DOUBLINGS = __builtin_ctz(LONGEST_DOUBLED * LANES), STRETCH_LANES = WAYS * LANES };

typedef struct stretch {
    vector vectors[WAYS];
} stretch;

// Combines `first` with `row` moved back by some lanes. The row goes on in `after`, which then
// becomes the row, for the stretch before this one.
INLINE stretch join_shifted(stretch first, stretch row, stretch *after, int by)
{
    const int whole = by / LANES;
    EACH_WAY (w, WAYS) {
        const int from = w + whole;
        vector moved = from < WAYS ? row.vectors[from] : after->vectors[from - WAYS];
        if (by < LANES)
            moved = shifted(moved, w + 1 < WAYS ? row.vectors[w + 1] : after->vectors[0], by);
        first.vectors[w] = combine(tagged(first.vectors[w], 0), tagged(moved, 0)).value;
    }
    const int kept = whole ? whole : 1;
    EACH_WAY (w, kept)
        after->vectors[w] = row.vectors[w];
    return first;
}

// What the stretches after this one have left for it, at each level.
typedef struct doubler {
    stretch powers[DOUBLINGS];
    stretch joined[DOUBLINGS];
} doubler;

INLINE doubler start_doubling(void)
{
    doubler state;
    EACH_WAY (level, DOUBLINGS)
        EACH_WAY (w, WAYS)
            state.powers[level].vectors[w] = state.joined[level].vectors[w] = identity();
    return state;
}

// Lane j of the result reduces lanes j to j + kernel - 1. Stretches go from the last to the first.
INLINE stretch double_stretch(doubler *after, stretch power, int64_t kernel)
{
    stretch joined = power;
    EACH_WAY (level, DOUBLINGS) {
        const int width = 1 << level;
        if (kernel & width && kernel & (width - 1))
            joined = join_shifted(power, joined, &after->joined[level], width);
        if (kernel < 2 * width)
            break;
        power = join_shifted(power, power, &after->powers[level], width);
        if (!(kernel & (2 * width - 1)))
            joined = power;
    }
    return joined;
}

INLINE void store_stretch(char *lanes, int64_t lane_number, stretch row)
{
    EACH_WAY (w, WAYS)
        store_lanes(lanes + (lane_number + w * LANES) * LANE_BYTES, row.vectors[w], LANES);
}

// target[j] = the reduction of source[j], ..., source[j + kernel - 1], wherever that is within
// `count`. Both have room for whole stretches.
static void double_up(char *target, const char *source, int64_t count, int64_t kernel,
                      const char *upcoming)
{
    doubler state = start_doubling();
    for (int64_t j = (count - 1) & -STRETCH_LANES; j >= 0;
         j -= STRETCH_LANES, upcoming += WAYS * sizeof(elements)) {
        stretch row;
        EACH_WAY (w, WAYS)
            row.vectors[w] = load_lanes(source + (j + w * LANES) * LANE_BYTES, NULL);
        prefetch(upcoming, WAYS * sizeof(elements));
        store_stretch(target, j, double_stretch(&state, row, kernel));
    }
}

#endif
