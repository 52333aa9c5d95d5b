// The layout of a pool's scratch memory, once its tiles are cut.
#ifndef POOLRT_NATIVE_POOL_SCRATCH_H
#define POOLRT_NATIVE_POOL_SCRATCH_H

#include "pool_tiling.h"

static inline void add_divisor_table(pool_plan *plan, int d, int64_t repeats)
{
    const int64_t windows = plan->axes[d].windows;
    const int64_t edges = windows - range_size(plan->whole_divisor[d]);
    if (edges == 0)
        return;
    const divisor_table table = {lesser(windows, edges + longest_piece(&plan->tiles, d)), repeats,
                                 plan->divisor_bytes};
    plan->divisors[d] = table;
    plan->divisor_bytes +=
        round_up(table.windows * repeats * plan->kernels->lane_bytes, WIDEST_VECTOR) +
        WIDEST_VECTOR;
}

// Returns their bytes, with those of the scan.
static inline int64_t lay_out_bands(pool_plan *plan)
{
    const int64_t lanes = plan->kernels->lanes;
    const int64_t channels = longest_piece(&plan->tiles, CHANNELS);
    const int64_t row = footprint(plan, COLUMNS, longest_piece(&plan->tiles, COLUMNS)) * channels;
    plan->band_pitch = 2 * row <= lanes ? row : round_up(row, lanes);
    plan->band_plane = plan->band_pitch * longest_piece(&plan->tiles, ROWS);
    const int64_t band =
        plan->band_plane * longest_piece(&plan->tiles, PLANES) * plan->kernels->lane_bytes;
    plan->band_bytes = round_up(band, WIDEST_VECTOR) + (MAX_LANE_STRIDE + WAYS) * WIDEST_VECTOR;

    const bool scans_columns = plan->across == ACROSS_BY_SCAN;
    const int64_t scanned = greater(plan->scans_rows ? plan->axes[ROWS].kernel : 0,
                                    scans_columns ? plan->axes[COLUMNS].kernel : 0);
    plan->scan_bytes = scanned * WAYS * WIDEST_VECTOR;
    if (plan->across != ACROSS_ONE_BY_ONE)
        add_divisor_table(plan, COLUMNS, scans_columns ? 1 : channels);
    const int64_t bands =
        1 + (plan->across == ACROSS_BY_LADDER ? plan->column_ladder.levels
                                              : plan->across == ACROSS_BY_DOUBLING);
    return plan->scan_bytes + bands * plan->band_bytes;
}

// What a one-pass method needs after the divisors; instance.h says what for.
static inline int64_t lay_out_pass(pool_plan *plan)
{
    const poolrt_axis *axis = &plan->axes[COLUMNS];
    const int64_t lanes = plan->kernels->lanes;
    const int64_t lane_bytes = plan->kernels->lane_bytes;
    const int64_t span = span_of(plan, COLUMNS, longest_piece(&plan->tiles, COLUMNS));
    switch (plan->method) {
    case POOL_SCANNED: return axis->kernel * WAYS * WIDEST_VECTOR;
    case POOL_RING:
        return kernel_extent(axis) * WAYS * round_up(longest_piece(&plan->tiles, CHANNELS), lanes) *
               lane_bytes;
    case POOL_ROLLING:
        plan->roll_row = round_up(span, lanes) + lanes;
        return (int64_t)taps_off_columns(plan) * plan->roll_row * plan->element_bytes;
    case POOL_FLAT: return 2 * (plan->image_steps[PLANES] + 2 * lanes) * lane_bytes;
    case POOL_WIDE:
        // An odd number of cache lines, so that the rows spread over the cache's sets.
        plan->wide_row_bytes = round_up(span, WAYS * lanes) * lane_bytes | WIDEST_VECTOR;
        return (plan->axes[ROWS].kernel + 3) * plan->wide_row_bytes;
    default: return 0;
    }
}

static inline void lay_out_scratch(pool_plan *plan)
{
    if (plan->method == POOL_DIRECT)
        return;
    if (plan->method != POOL_STAGED)
        add_divisor_table(plan, COLUMNS, 1);
    if (takes_whole_tiles(plan))
        add_divisor_table(plan, ROWS, 1);
    const int64_t bytes = plan->method == POOL_STAGED ? lay_out_bands(plan) : lay_out_pass(plan);
    plan->scratch_bytes = plan->divisor_bytes + round_up(bytes, WIDEST_VECTOR);
}

#endif
