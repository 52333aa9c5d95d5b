// A pool's plan, and the facts about its windows that all methods use.
#ifndef POOLRT_NATIVE_POOL_PLAN_H
#define POOLRT_NATIVE_POOL_PLAN_H

#include "ladder.h"

#include <float.h>
#include <math.h>

typedef enum pool_method {
    POOL_DIRECT,  // whole windows, tap by tap: for any pool, and best where windows hardly overlap
    POOL_STAGED,  // first the rows, into a band that stays in the cache, and then the columns
    POOL_SCANNED, // one wide axis of many channels
    // The others are fast paths, each with a file in kernels/.
    POOL_ROLLING,
    POOL_RING,
    POOL_STRIPS,
    POOL_FLAT,
    POOL_WIDE,
} pool_method;

// How a staged pool reduces the columns.
typedef enum column_method {
    ACROSS_BY_LADDER,
    ACROSS_BY_DOUBLING,
    ACROSS_BY_SCAN,
    ACROSS_ONE_BY_ONE, // each column of adaptive windows is a sweep of its own
} column_method;

// The divisors of the windows at both edges of an axis and, between them, of as many whole ones as
// a tile has, each `repeats` times.
typedef struct divisor_table {
    int64_t windows; // 0 if there is no table
    int64_t repeats;
    int64_t offset; // in scratch memory
} divisor_table;

typedef struct pool_plan {
    poolrt_op op;
    const instance *kernels;
    int64_t element_bytes;
    poolrt_axis axes[CHANNELS];           // these arrays go by grid dimension
    poolrt_range all_real[CHANNELS];      // the windows without padding
    poolrt_range whole_divisor[CHANNELS]; // those whose divisor is the kernel
    int64_t image_steps[CHANNELS];
    int64_t pooled_steps[CHANNELS];
    divisor_table divisors[CHANNELS];
    bool counts_taps; // the result depends on how many taps a window has
    bool is_global;   // it has one window
    bool may_fold;
    bool walks_columns; // see walk_columns()
    bool from_memory;
    int64_t ahead; // bytes to prefetch by, or 0
    grid tiles;
    pool_method method;

    int64_t roll_lead; // of the compiled shape that fits the columns, or -1
    int64_t roll_row;  // the elements of a row that may be read
    int64_t wide_row_bytes;

    bool scans_rows;
    bool walks_rows; // adaptive windows, in the order of memory
    column_method across;
    ladder column_ladder;
    int64_t band_pitch; // lanes per row
    int64_t band_plane;

    // A thread's scratch memory holds the divisors, and then what the method needs: in a staged
    // pool, a scan's totals and the bands.
    int64_t divisor_bytes;
    int64_t scan_bytes;
    int64_t band_bytes;
    int64_t scratch_bytes;
} pool_plan;

static inline bool is_pool(const poolrt_op *op)
{
    return op->kind != POOLRT_MAX_UNPOOL && op->kind != POOLRT_COL2IM && op->kind != POOLRT_IM2COL;
}

static inline bool is_max_pool(const poolrt_op *op)
{
    return op->kind == POOLRT_MAX_POOL || op->kind == POOLRT_ADAPTIVE_MAX_POOL;
}

// PyTorch's L1 pool, unless padding cuts a window short.
static inline bool is_plain_sum(const poolrt_op *op)
{
    bool is_sum = op->kind == POOLRT_LP_POOL && op->p == 1 && op->flags & POOLRT_SIGNED_POWER;
    for (int64_t a = 0; is_sum && a < op->axis_count; a++) {
        const poolrt_axis *axis = &op->axes[a];
        is_sum = axis->pad_begin == 0 &&
                 poolrt_tap_position(axis, axis->windows - 1, axis->kernel - 1) < axis->image;
    }
    return is_sum;
}

static inline int pool_reduction(const poolrt_op *op)
{
    if (is_plain_sum(op))
        return REDUCE_MEAN;
    if (op->kind == POOLRT_LP_POOL && op->p == 2 && op->dtype == POOLRT_FLOAT32)
        return REDUCE_SQUARE;
    if (op->kind == POOLRT_LP_POOL)
        return fabs(op->p) > DBL_MAX ? REDUCE_EXTREME : REDUCE_POWER;
    if (is_max_pool(op))
        return op->flags & POOLRT_WITH_INDICES ? REDUCE_ARGMAX : REDUCE_MAX;
    return REDUCE_MEAN;
}

static inline bool is_irregular(const pool_plan *plan, int d)
{
    return poolrt_op_is_adaptive(&plan->op) && range_size(plan->all_real[d]) == 0;
}

// The positions, padding included, that `count` neighbouring windows cover at most.
static inline int64_t span_of(const pool_plan *plan, int d, int64_t count)
{
    const poolrt_axis *axis = &plan->axes[d];
    if (is_irregular(plan, d))
        return lesser(count * axis->image / axis->windows + 2, axis->image);
    return (count - 1) * axis->stride + kernel_extent(axis);
}

// The most real taps that a window has along an axis.
static inline int64_t most_taps(const pool_plan *plan, int d)
{
    return lesser(is_irregular(plan, d) ? span_of(plan, d, 1) : plan->axes[d].kernel,
                  plan->axes[d].image);
}

static inline double leading_taps(const pool_plan *plan)
{
    double count = 1;
    for (int d = LEADING; d < ROWS; d++)
        count *= (double)most_taps(plan, d);
    return count;
}

static inline double taps_off_columns(const pool_plan *plan)
{
    return leading_taps(plan) * (double)most_taps(plan, ROWS);
}

// Methods that walk through the padding, and list a divisor for each window in it, leave out an
// axis that is mostly padding or has many windows of nothing else.
static inline bool is_walkable(const pool_plan *plan, int d)
{
    const poolrt_axis *axis = &plan->axes[d];
    return !is_irregular(plan, d) &&
           span_of(plan, d, axis->windows) <= 4 * (axis->image + axis->windows) + 64 &&
           greater(axis->pad_begin, axis->pad_end) <= kernel_extent(axis) + 64;
}

// Positions of the image per window.
static inline int64_t pace_of(const pool_plan *plan, int d)
{
    return divide_up(plan->axes[d].image, plan->axes[d].windows);
}

static inline void describe_axis(pool_plan *plan, int d)
{
    poolrt_axis *axis = &plan->axes[d];
    const bool adaptive = poolrt_op_is_adaptive(&plan->op);
    const bool regular = !adaptive || axis->image % axis->windows == 0;
    if (adaptive && regular)
        axis->kernel = axis->stride = axis->image / axis->windows;
    plan->all_real[d] = intersect(poolrt_windows_with_tap(axis, 0),
                                  poolrt_windows_with_tap(axis, axis->kernel - 1));
    if (!regular)
        plan->all_real[d] = range_of(0, 0);
    plan->whole_divisor[d] = plan->all_real[d];
    if (!plan->counts_taps)
        plan->whole_divisor[d] = range_of(0, axis->windows);
    else if (plan->op.flags & POOLRT_COUNT_PADDING)
        plan->whole_divisor[d] =
            poolrt_steps_within(kernel_extent(axis) - 1, axis->stride, axis->windows,
                                axis->pad_begin + axis->image + axis->pad_end);
}

static inline void describe_geometry(pool_plan *plan)
{
    const poolrt_op *op = &plan->op;
    plan->counts_taps = op->kind == POOLRT_LP_POOL
                            ? pool_reduction(op) == REDUCE_EXTREME || op->p < 0 ||
                                  (op->flags & POOLRT_RESCALE_PARTIAL && !is_plain_sum(op))
                            : !is_max_pool(op) && op->divisor == 0;
    plan->is_global = poolrt_op_window_count(op) == 1;
    spread_axes(op, plan->axes);
    plan->may_fold = op->inner == 1 && plan->axes[COLUMNS].dilation == 1;
    plan->image_steps[COLUMNS] = plan->pooled_steps[COLUMNS] = op->inner;
    int64_t later_indices = 0;
    for (int d = COLUMNS; d >= LEADING; d--) {
        const poolrt_axis *axis = &plan->axes[d];
        describe_axis(plan, d);
        plan->image_steps[d - 1] = plan->image_steps[d] * axis->image;
        plan->pooled_steps[d - 1] = plan->pooled_steps[d] * axis->windows;
        if (op->flags & POOLRT_WITH_INDICES && axis->image > 1) {
            // Folding settles ties by index, so indices must rise in row-major order.
            plan->may_fold = plan->may_fold && axis->index_step > later_indices;
            later_indices += (axis->image - 1) * axis->index_step;
        }
    }
}

// The positions, padding included, that these windows cover.
static inline poolrt_range covered_by(const pool_plan *plan, int d, poolrt_range windows)
{
    const poolrt_axis *axis = &plan->axes[d];
    if (!is_irregular(plan, d))
        return range_of(poolrt_tap_position(axis, windows.begin, 0),
                        poolrt_tap_position(axis, windows.end - 1, axis->kernel - 1) + 1);
    const poolrt_taps last = poolrt_window_taps(&plan->op, axis, windows.end - 1);
    return range_of(poolrt_window_taps(&plan->op, axis, windows.begin).first,
                    last.first + last.count);
}

// Whether the method's kernel also walks down the rows, padding included.
static inline bool takes_whole_tiles(const pool_plan *plan)
{
    return plan->method == POOL_STRIPS || plan->method == POOL_FLAT || plan->method == POOL_WIDE;
}

// With its padding spelled out in the band, all windows of a row are alike.
static inline bool holds_padding(const pool_plan *plan)
{
    return plan->across == ACROSS_BY_LADDER || plan->across == ACROSS_BY_DOUBLING;
}

// In vectors loaded and stored.
static inline double folding_cost(const pool_plan *plan, int64_t windows, int64_t taps,
                                  double other_taps)
{
    const int64_t vectors = divide_up(taps, plan->kernels->lanes);
    // Taps that take several vectors are a call for each row of the window.
    return (double)windows *
           ((double)(vectors + (vectors > 1 && other_taps > 1 ? 3 : 0)) * other_taps + 4);
}

// Whether it is cheaper to give a vector the taps of one window than one tap of several windows.
static inline bool should_fold(const pool_plan *plan, int64_t windows, int64_t taps,
                               double other_taps)
{
    const int64_t lanes = plan->kernels->lanes;
    const int64_t stride = windows > 1 ? plan->axes[COLUMNS].stride : 1;
    const int64_t vectors = stride > MAX_LANE_STRIDE ? windows : divide_up(windows, lanes) * stride;
    const double across = (double)vectors * ((double)taps * other_taps + 1);
    return plan->may_fold && lanes > 1 && folding_cost(plan, windows, taps, other_taps) < across;
}

#endif
