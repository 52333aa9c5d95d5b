// Tables of divisors, for passes that take windows at the edge together with whole ones.
#ifndef POOLRT_NATIVE_DIVISORS_H
#define POOLRT_NATIVE_DIVISORS_H

#include "pool_plan.h"

// Where in its table a tile's divisors start, given its first window.
static inline int64_t divisor_entry(const pool_plan *plan, int d, int64_t window)
{
    const divisor_table *table = &plan->divisors[d];
    const int64_t left_out = plan->axes[d].windows - table->windows;
    return greater(lesser(window, plan->whole_divisor[d].begin), window - left_out) *
           table->repeats;
}

static inline void list_divisors(const pool_plan *plan, int d, char *scratch)
{
    const divisor_table *table = &plan->divisors[d];
    const poolrt_range whole = plan->whole_divisor[d];
    const int64_t left_out = plan->axes[d].windows - table->windows;
    const int64_t entry_bytes = table->repeats * plan->kernels->lane_bytes;
    for (int64_t entry = 0, count = 0; entry < table->windows; entry += count) {
        const int64_t window = entry > whole.begin ? entry + left_out : entry;
        count = window == whole.begin ? greater(range_size(whole) - left_out, 1) : 1;
        plan->kernels->fill_lanes(scratch + table->offset + entry * entry_bytes,
                                  count * table->repeats,
                                  (double)poolrt_window_divisor(&plan->op, &plan->axes[d], window));
    }
}

// Adds an axis's factor to the divisors of a sweep that starts at window `first`.
static inline void use_divisors(const pool_plan *plan, sweep *work, int d, int64_t first,
                                const char *scratch)
{
    if (plan->divisors[d].windows) {
        work->divisors = scratch + plan->divisors[d].offset;
        work->aside = divisor_entry(plan, d, first);
        work->lane_aside = 1;
    } else if (plan->counts_taps) {
        work->divisor *= (double)plan->axes[d].kernel;
    }
}

// Makes a sweep's window slide along an axis to the output; a position is `step` source elements.
static inline slide slide_along(const pool_plan *plan, sweep *work, int d, poolrt_range windows,
                                int64_t step, char *scratch)
{
    slide along = {plan->axes[d], windows, step, plan->pooled_steps[d], NULL, NULL};
    along.scratch = scratch ? scratch + plan->divisor_bytes : NULL;
    const divisor_table *table = &plan->divisors[d];
    if (table->windows)
        along.divisors = scratch + table->offset +
                         divisor_entry(plan, d, windows.begin) * plan->kernels->lane_bytes;
    else if (plan->counts_taps)
        work->divisor *= (double)plan->axes[d].kernel;
    return along;
}

#endif
