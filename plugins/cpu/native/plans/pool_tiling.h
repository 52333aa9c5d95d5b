// The shape of a pool's tiles.
#ifndef POOLRT_NATIVE_POOL_TILING_H
#define POOLRT_NATIVE_POOL_TILING_H

#include "pool_plan.h"

// Along an axis that a kernel walks in the same few bytes: this bounds the table of its divisors.
enum { LONGEST_WALK = 2048 };

// What a method asks of its tiles: `room` elements, but no less than the fewest of each dimension.
typedef struct tile_wishes {
    int64_t room;
    int64_t fewest[GRID_DIMENSIONS];
    int64_t granules[GRID_DIMENSIONS];
} tile_wishes;

// The room along one axis that `count` windows take: in the band, or else in the input.
static inline int64_t footprint(const pool_plan *plan, int d, int64_t count)
{
    int64_t positions = count * pace_of(plan, d);
    if (plan->method == POOL_STAGED)
        positions = d == ROWS ? count : span_of(plan, d, count);
    if (plan->method == POOL_STAGED && d == COLUMNS && !holds_padding(plan))
        positions = lesser(positions, plan->axes[d].image);
    return greater(positions, 1);
}

static inline void wish_for_bands(const pool_plan *plan, const machine *cpu, tile_wishes *wishes)
{
    const poolrt_axis *rows = &plan->axes[ROWS];
    wishes->room = cpu->l1_bytes / 2 / plan->kernels->lane_bytes;
    // A tile repeats its neighbour's work where their windows overlap, so it is much wider.
    wishes->fewest[COLUMNS] = 8 * (span_of(plan, COLUMNS, 1) / pace_of(plan, COLUMNS) - 1);
    wishes->fewest[CHANNELS] = 4 * wishes->granules[CHANNELS];
    if (plan->scans_rows) {
        wishes->granules[ROWS] = rows->stride == 1 ? lesser(rows->kernel * rows->dilation, 256) : 1;
        wishes->fewest[ROWS] = rows->stride == 1 ? 1 : lesser(3 * rows->kernel / rows->stride, 256);
        // Few rows are shared out evenly; threads that shared out channels would share lines.
        if (rows->windows < 2 * wishes->granules[ROWS] &&
            plan->op.inner > wishes->fewest[CHANNELS]) {
            wishes->granules[ROWS] = 1;
            wishes->fewest[ROWS] = divide_up(rows->windows, plan->op.outer < cpu->threads ? 2 : 1);
        }
        wishes->room *= 2;
    }
    if (plan->across == ACROSS_ONE_BY_ONE) {
        wishes->fewest[ROWS] = 64;
        wishes->fewest[COLUMNS] = 128 / pace_of(plan, COLUMNS) + 1;
    }
}

static inline tile_wishes wishes_of(const pool_plan *plan, const machine *cpu)
{
    const int64_t lanes = plan->kernels->lanes;
    const int64_t line = WIDEST_VECTOR / plan->element_bytes;
    const bool has_long_rows = plan->op.inner == 1 && plan->axes[COLUMNS].windows > 4 * line;
    tile_wishes wishes;
    for (int d = 0; d < GRID_DIMENSIONS; d++)
        wishes.fewest[d] = wishes.granules[d] = 1;
    wishes.room = cpu->l2_bytes / 4 / plan->element_bytes;
    wishes.fewest[CHANNELS] = plan->op.inner;
    wishes.granules[CHANNELS] = line;
    wishes.granules[COLUMNS] = has_long_rows ? line : 1;
    const poolrt_axis *rows = &plan->axes[ROWS];
    const poolrt_axis *columns = &plan->axes[COLUMNS];
    const int64_t l1_lanes = cpu->l1_bytes / plan->kernels->lane_bytes;
    switch (plan->method) {
    case POOL_DIRECT:
        if (plan->may_fold && plan->pooled_steps[PLANES] < lanes &&
            plan->op.outer >= lanes * cpu->threads)
            wishes.granules[PLANES] = lanes; // which are finished together
        break;
    case POOL_STAGED: wish_for_bands(plan, cpu, &wishes); break;
    case POOL_SCANNED:
    case POOL_ROLLING:
        wishes.fewest[ROWS] = 8;
        wishes.fewest[COLUMNS] = 4 * kernel_extent(columns);
        break;
    case POOL_RING:
        wishes.room = 0; // so tiles have just the fewest, which here fill the ring
        wishes.fewest[CHANNELS] = l1_lanes / 3 / (WAYS * (kernel_extent(columns) - 1));
        wishes.fewest[COLUMNS] = LONGEST_WALK;
        break;
    case POOL_STRIPS:
    case POOL_FLAT:
        wishes.granules[ROWS] = plan->method == POOL_FLAT ? rows->windows : 1;
        wishes.granules[COLUMNS] = columns->windows;
        break;
    case POOL_WIDE:
        wishes.room = 2 * l1_lanes;
        // A sum's order depends on where the blocks of rows start.
        wishes.granules[ROWS] = divide_up(rows->kernel, rows->stride);
        wishes.fewest[COLUMNS] = 8 * columns->kernel;
        break;
    }
    // An irregular column of windows is a sweep, which needs enough rows to pay for itself.
    if (is_irregular(plan, COLUMNS) && !plan->walks_columns && plan->axes[ROWS].windows <= 16)
        wishes.fewest[PLANES] = 16;
    return wishes;
}

// The most windows whose footprint is within `room`.
static inline int64_t windows_within(const pool_plan *plan, int d, int64_t room)
{
    const int64_t windows = plan->axes[d].windows;
    const int64_t first = footprint(plan, d, 1);
    const int64_t all = footprint(plan, d, windows);
    if (all <= room || windows == 1)
        return windows;
    return (room - first) / greater(divide_up(all - first, windows - 1), 1) + 1;
}

// Tiles grow from the innermost dimension out, so that memory is read in order.
static inline void choose_tiles(pool_plan *plan, const machine *cpu)
{
    const tile_wishes wishes = wishes_of(plan, cpu);
    int64_t least[CHANNELS];
    least[PLANES] = lesser(wishes.fewest[PLANES], plan->op.outer);
    for (int d = ROWS; d <= COLUMNS; d++)
        least[d] = footprint(
            plan, d, lesser(greater(wishes.fewest[d], wishes.granules[d]), plan->axes[d].windows));
    grid_dimension *cuts = plan->tiles.dimensions;
    int64_t room = wishes.room;
    cuts[CHANNELS] =
        cut(plan->op.inner, greater(room / least[ROWS] / least[COLUMNS], wishes.fewest[CHANNELS]),
            wishes.granules[CHANNELS]);
    room /= longest_piece(&plan->tiles, CHANNELS);
    for (int d = COLUMNS; d >= ROWS; d--) {
        const int64_t share = room / least[PLANES] / (d == COLUMNS ? least[ROWS] : 1);
        cuts[d] =
            cut(plan->axes[d].windows, greater(windows_within(plan, d, share), wishes.fewest[d]),
                wishes.granules[d]);
        room /= footprint(plan, d, longest_piece(&plan->tiles, d));
    }
    if (takes_whole_tiles(plan) || plan->method == POOL_RING) {
        cuts[ROWS] = cut(plan->axes[ROWS].windows, LONGEST_WALK, wishes.granules[ROWS]);
        if (plan->tiles.first_axis == ROWS)
            room = plan->op.outer;
    }
    for (int d = LEADING; d < ROWS; d++) {
        cuts[d] = cut(plan->axes[d].windows, 1, 1);
        room /= plan->method == POOL_STAGED ? 1 : most_taps(plan, d);
    }
    cuts[PLANES] = cut(plan->op.outer, greater(room, least[PLANES]), wishes.granules[PLANES]);
    balance(&plan->tiles, cpu->threads);
}

#endif
