// Col2Im and Im2Col. Where Col2Im cannot gather, both stream the columns in order, a tap at a time.
//
// With a stride, a tap touches every stride-th element of an image row. So a tile of the image is
// kept in scratch memory as phases, row[x % stride][x / stride], where each tap is contiguous.
#ifndef POOLRT_NATIVE_COLUMNS_PLAN_H
#define POOLRT_NATIVE_COLUMNS_PLAN_H

#include "grid.h"

// These ops have no channels; Im2Col cuts the taps along the rows in their place.
enum { ROW_TAPS = CHANNELS };

typedef struct columns_plan {
    const instance *kernels;
    int64_t element_bytes;
    int64_t outer;
    poolrt_axis axes[CHANNELS]; // these arrays go by grid dimension
    int64_t image_steps[CHANNELS];
    int64_t tap_steps[CHANNELS]; // through the columns; that of PLANES spans them all
    int64_t window_steps[CHANNELS];
    grid tiles; // of the image for Col2Im, and of the windows for Im2Col

    int64_t phases;
    bool gathers; // Col2Im, with no scratch memory
    bool prefetches;
    bool has_margin; // side by side, the windows leave some of the image
    bool in_place;   // the columns or the image serve as the phases
    int64_t phase_pitch;
    int64_t row_pitch;
    int64_t plane_pitch;
    int64_t scratch_bytes;
} columns_plan;

// The most taps that Col2Im adds into one element.
static inline int64_t most_overlaps(const poolrt_op *op)
{
    int64_t count = 1;
    for (int64_t a = 0; a < op->axis_count; a++) {
        const poolrt_axis *axis = &op->axes[a];
        count *= lesser(lesser(axis->kernel, axis->windows),
                        (kernel_extent(axis) - 1) / axis->stride + 1);
    }
    return count;
}

// Whether the windows lie side by side from the start of the axis, whole and with no gaps.
static inline bool lies_side_by_side(const poolrt_axis *axis)
{
    return axis->pad_begin == 0 && axis->dilation == 1 &&
           (axis->windows == 1 || axis->stride == axis->kernel) &&
           axis->image >= axis->windows * axis->kernel;
}

static inline bool may_gather(const columns_plan *plan)
{
    const poolrt_axis *columns = &plan->axes[COLUMNS];
    const int64_t largest_lane = plan->kernels->lane_bytes == 2 ? INT16_MAX : INT32_MAX;
    int64_t taps = 1;
    for (int d = LEADING; d <= COLUMNS; d++) {
        const poolrt_axis *axis = &plan->axes[d];
        taps *= lesser(divide_up(axis->kernel, axis->stride), MOST_GATHERED + 1) + (d == COLUMNS);
        if ((axis->stride > 1 && axis->dilation > 1) || taps > MOST_GATHERED ||
            kernel_extent(axis) > INT32_MAX)
            return false;
    }
    return plan->kernels->gather_rows && columns->stride == plan->phases &&
           greater(greater(columns->image, columns->pad_begin),
                   greater(columns->windows, kernel_extent(columns))) < largest_lane / 4;
}

// A tile is gone through once for each phase of its rows, so it should stay in the cache.
static inline void choose_gathered_tiles(columns_plan *plan, const machine *cpu)
{
    grid_dimension *cuts = plan->tiles.dimensions;
    const int64_t granule = plan->kernels->lanes * plan->phases;
    int64_t room = cpu->l2_bytes / 2 / plan->element_bytes;
    cuts[CHANNELS] = cut(1, 1, 1);
    cuts[COLUMNS] = cut(plan->axes[COLUMNS].image, greater(room, 16 * granule), granule);
    room /= longest_piece(&plan->tiles, COLUMNS);
    cuts[ROWS] =
        cut(plan->axes[ROWS].image, greater(room, 16 * lesser(plan->axes[ROWS].stride, 16)), 1);
    room /= longest_piece(&plan->tiles, ROWS);
    for (int d = LEADING; d < ROWS; d++)
        cuts[d] = cut(plan->axes[d].image, 1, 1);
    cuts[PLANES] = cut(plan->outer, plan->axes[ROWS - 1].image > 1 ? 1 : room, 1);
    balance(&plan->tiles, cpu->threads);
}

static inline void choose_column_tiles(columns_plan *plan, bool to_image, const machine *cpu)
{
    const poolrt_axis *rows = &plan->axes[ROWS];
    const poolrt_axis *columns = &plan->axes[COLUMNS];
    const int64_t lanes = plan->kernels->lanes;
    // Phases cut a tap's rows short, so it takes more of them to pay for starting on each.
    const int64_t phases_bytes = plan->phases > 1 ? cpu->l1_bytes : cpu->l1_bytes / 3;
    const int64_t bytes = plan->in_place ? cpu->l2_bytes / 16 : phases_bytes;
    const int64_t room = bytes / plan->kernels->lane_bytes;
    // In elements of a phase. With many phases, a tile still takes a few vectors of each.
    const int64_t longest =
        greater(room / plan->phases, lesser(16 * lanes, 8 * room / plan->phases));
    grid_dimension *cuts = plan->tiles.dimensions;
    int64_t phase = 0;
    if (to_image) {
        cuts[COLUMNS] = cut(columns->image, longest * plan->phases, lanes * plan->phases);
        phase = divide_up(longest_piece(&plan->tiles, COLUMNS), plan->phases);
    } else {
        const int64_t overlap = lesser(kernel_extent(columns), columns->image) / plan->phases;
        cuts[COLUMNS] = cut(columns->windows, greater(longest, overlap), lanes);
        phase = lesser(longest_piece(&plan->tiles, COLUMNS) + overlap + 2,
                       divide_up(columns->image, plan->phases));
    }
    // Adding a row rewrites whole vectors, which should not be the next row's.
    plan->phase_pitch = round_up(phase, lanes);
    plan->row_pitch = plan->phases * plan->phase_pitch;
    const int64_t row_count = to_image ? rows->image : rows->windows;
    const int64_t fewest_rows = to_image ? lesser(rows->stride, 64) * 4 : 1;
    const int64_t granule = to_image && plan->in_place ? rows->kernel : 1;
    cuts[ROWS] = cut(
        row_count, greater(room / plan->row_pitch, lesser(fewest_rows, 8 * room / plan->row_pitch)),
        granule);
    plan->plane_pitch = plan->row_pitch * longest_piece(&plan->tiles, ROWS);
    for (int d = LEADING; d < ROWS; d++)
        cuts[d] = cut(to_image ? plan->axes[d].image : plan->axes[d].windows, 1, 1);
    cuts[PLANES] = cut(plan->outer, room / plan->plane_pitch, 1);
    cuts[ROW_TAPS] = to_image ? cut(1, 1, 1) : cut(rows->kernel, rows->kernel, 1);
    // Threads that wrote short pieces of the same taps would take cache lines from each other.
    const bool has_short_taps = !to_image && rows->kernel > 1 &&
                                plan->tap_steps[COLUMNS] * plan->element_bytes < cpu->l1_bytes;
    for (int d = ROWS; has_short_taps && d <= COLUMNS; d++)
        if (cuts[d].pieces == 1)
            cuts[d] = cut(cuts[d].size, cuts[d].size, cuts[d].size);
    balance(&plan->tiles, cpu->threads);
    const int64_t lanes_used = plan->plane_pitch * longest_piece(&plan->tiles, PLANES);
    plan->scratch_bytes =
        plan->in_place ? 0 : lanes_used * plan->kernels->lane_bytes + 2 * WIDEST_VECTOR;
}

static inline void plan_columns(columns_plan *plan, const poolrt_op *op, const machine *cpu)
{
    memset(plan, 0, sizeof *plan);
    plan->kernels = cpu->kernels;
    plan->element_bytes = (int64_t)poolrt_dtype_size(op->dtype);
    plan->outer = op->outer;
    plan->tiles.first_axis = (int)lesser(CHANNELS - op->axis_count, ROWS);
    spread_axes(op, plan->axes);
    plan->image_steps[COLUMNS] = plan->window_steps[COLUMNS] = 1;
    plan->tap_steps[COLUMNS] = poolrt_op_window_count(op);
    bool is_tiling = true;
    for (int d = COLUMNS; d >= LEADING; d--) {
        poolrt_axis *axis = &plan->axes[d];
        plan->image_steps[d - 1] = plan->image_steps[d] * axis->image;
        plan->window_steps[d - 1] = plan->window_steps[d] * axis->windows;
        plan->tap_steps[d - 1] = plan->tap_steps[d] * axis->kernel;
        is_tiling = is_tiling && lies_side_by_side(axis);
        plan->has_margin = plan->has_margin || axis->image > axis->windows * axis->kernel;
        if (lies_side_by_side(axis))
            axis->stride = axis->kernel;
    }
    // With a stride as long as the row, a tap touches one element of it at most.
    const poolrt_axis *columns = &plan->axes[COLUMNS];
    plan->phases =
        columns->stride < columns->image || lies_side_by_side(columns) ? columns->stride : 1;
    plan->in_place =
        op->kind == POOLRT_COL2IM ? is_tiling : plan->phases == 1 || lies_side_by_side(columns);
    plan->prefetches = plan->outer * plan->tap_steps[PLANES] * plan->element_bytes > cpu->l2_bytes;
    plan->gathers = op->kind == POOLRT_COL2IM && !is_tiling && may_gather(plan);
    if (plan->gathers)
        choose_gathered_tiles(plan, cpu);
    else
        choose_column_tiles(plan, op->kind == POOLRT_COL2IM, cpu);
}

static inline const char *end_of_columns(const columns_plan *plan, const char *columns)
{
    return columns + plan->outer * plan->tap_steps[PLANES] * plan->element_bytes;
}

static inline void run_rows(void (*kernel)(const row_set *), row_set rows)
{
    tighten(rows.loops, &rows.width, loop_of(1, 1, 1, 0));
    kernel(&rows);
}

// The windows whose tap number `tap` lies within some positions.
static inline poolrt_range windows_hitting(const poolrt_axis *axis, int64_t tap,
                                           poolrt_range positions)
{
    const int64_t start = poolrt_tap_position(axis, 0, tap) - positions.begin;
    if (axis->stride == 1)
        return intersect(range_of(0, axis->windows),
                         range_of(-start, range_size(positions) - start));
    return poolrt_steps_within(start, axis->stride, axis->windows, range_size(positions));
}

// Where a position is in a row of phases.
static inline int64_t phased(const columns_plan *plan, int64_t x)
{
    return plan->phases == 1 ? x : x % plan->phases * plan->phase_pitch + x / plan->phases;
}

#endif
