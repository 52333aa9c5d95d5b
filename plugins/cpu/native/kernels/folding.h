// Folded sweeps: the lanes of a vector are taps of one window, and LANES windows are finished
// together by a tree of shuffles.
#ifndef POOLRT_NATIVE_FOLDING_H
#define POOLRT_NATIVE_FOLDING_H

#include "long_windows.h"

// Lane i of the result combines all lanes of totals[i]. The array has room for twice as many.
INLINE partial combine_across_lanes(partial *totals, tap_run along)
{
    const bits real = first_lanes(lesser(along.count, LANES));
    if (along.count < LANES)
        EACH_WAY (i, LANES)
            totals[i].value = keep_lanes(real, totals[i].value);
#if INDEXED && LANES > 1
    // A lane that held no tap must lose every tie.
    const bits numbers = {EACH_LANE(LANE_NUMBER, 0)};
    EACH_WAY (i, LANES)
        totals[i].tag = choose_bits(real, totals[i].tag + numbers * (lane_bits)along.index,
                                    splat_bits(INT32_MAX));
#endif
    EACH_WAY (i, LANES - 1)
        totals[LANES + i] = combine_pairs(totals[2 * i], totals[2 * i + 1]);
    return totals[2 * LANES - 2];
}

// Writes lane i of a result at `at` + i steps of a loop.
INLINE void write_spread(const settings *set, partial total, nest_point at, const nest_loop *loop,
                         int64_t count)
{
    lane staged[LANES];
    int64_t indices[LANES];
    settings staging = *set;
    staging.target = (char *)staged;
    staging.indices = indices;
    staging.to_output = true;
    const nest_point start = {0, 0, at.aside};
    write_results(&staging, &total, start, loop, 1, LANES);
    for (int64_t i = 0; i < count; i++) {
        const int64_t target = at.target + i * loop->target;
        memcpy(set->target + target * sizeof(element), staging.target + i * sizeof(element),
               sizeof(element));
        if (INDEXED)
            set->indices[target] = indices[i];
    }
}

INLINE partial fold_windows(const sweep *work, batch *vectors, int64_t from, int64_t count)
{
    const tap_run along = work->taps[work->tap_axes - 1];
    const piece whole = aim_batch(work, vectors, from, count);
    // Short windows stay in registers throughout.
    if (LANES <= 16 && count == LANES && is_leaf(vectors, &whole) && !vectors->streams &&
        !vectors->how.end && (work->from_input || !READS_DIFFER)) {
        const reader input = {true, false, 1, NULL};
        partial chains[2 * LANES];
        reduce_chains(vectors, whole, vectors->step * (int64_t)sizeof(element), input, LANES,
                      chains);
        return combine_across_lanes(chains, along);
    }
    partial totals[2 * LANES];
    add_piece(vectors, &whole, totals);
    for (int64_t i = count; i < LANES; i++)
        totals[i] = totals[0];
    return combine_across_lanes(totals, along);
}

static inline void sweep_folded(const sweep *work)
{
    const nest_loop windows = work->loops[2];
    const tap_run along = work->taps[work->tap_axes - 1];
    const tap_run chunks = {divide_up(along.count, LANES), LANES, LANES * along.index};
    batch vectors = batch_of(work);
    vectors.taps[work->tap_axes - 1] = chunks;
    // Taps that fit one vector need no loop of their own, and are masked at the end.
    if (chunks.count > 1)
        vectors.last_lanes = along.count - (chunks.count - 1) * LANES;
    else if (vectors.tap_axes > 1)
        vectors.tap_axes--;
    vectors.step = windows.source;
    vectors.streams = !INDEXED && chunks.count > 3 * WAYS;
    vectors.longest_leaf = vectors.streams ? 32 * WAYS : 32;
    for (int64_t a = 0; a < work->loops[0].count; a++) {
        for (int64_t b = 0; b < work->loops[1].count; b++) {
            nest_point at = nest_start(work->loops, a, b, work->aside);
            for (int64_t left = windows.count; left > 0; left -= LANES) {
                const int64_t count = lesser(left, LANES);
                partial total = fold_windows(work, &vectors, at.source, count);
                if (windows.target == 1)
                    write_results(&vectors.set, &total, at, &windows, 1, count);
                else
                    write_spread(&vectors.set, total, at, &windows, count);
                at = advance(at, &windows, LANES);
            }
        }
    }
}

#endif
