// Window arithmetic for plugin authors: tap ranges, adaptive bounds, divisors and sizes.
#ifndef POOLRT_WINDOW_H
#define POOLRT_WINDOW_H

#include "op.h"

// The whole numbers in [begin, end). Never inverted: an empty range has begin == end.
typedef struct poolrt_range {
    int64_t begin;
    int64_t end;
} poolrt_range;

// The real taps of one window along one axis: first, first + step, ... There may be none.
typedef struct poolrt_taps {
    int64_t first;
    int64_t step;
    int64_t count;
} poolrt_taps;

// The n in [0, count) for which start + n * step lies in [0, size).
static inline poolrt_range poolrt_steps_within(int64_t start, int64_t step, int64_t count,
                                               int64_t size)
{
    poolrt_range range;
    range.end = start < size ? (size - start - 1) / step + 1 : 0;
    range.end = range.end < count ? range.end : count;
    range.begin = start < 0 ? (-start - 1) / step + 1 : 0;
    range.begin = range.begin < range.end ? range.begin : range.end;
    return range;
}

// Where a tap lies in the image; outside [0, image) it is padding.
static inline int64_t poolrt_tap_position(const poolrt_axis *axis, int64_t window, int64_t tap)
{
    return window * axis->stride - axis->pad_begin + tap * axis->dilation;
}

// The windows whose tap number `tap` is real.
static inline poolrt_range poolrt_windows_with_tap(const poolrt_axis *axis, int64_t tap)
{
    return poolrt_steps_within(poolrt_tap_position(axis, 0, tap), axis->stride, axis->windows,
                               axis->image);
}

static inline int poolrt_op_is_adaptive(const poolrt_op *op)
{
    return op->kind == POOLRT_ADAPTIVE_MAX_POOL || op->kind == POOLRT_ADAPTIVE_AVERAGE_POOL;
}

// The real taps of a window along one of the op's axes, for plain and adaptive pools alike.
static inline poolrt_taps poolrt_window_taps(const poolrt_op *op, const poolrt_axis *axis,
                                             int64_t window)
{
    poolrt_taps taps;
    taps.step = axis->dilation;
    if (poolrt_op_is_adaptive(op)) {
        taps.first = window * axis->image / axis->windows;
        taps.count = ((window + 1) * axis->image - 1) / axis->windows + 1 - taps.first;
    } else {
        const poolrt_range real = poolrt_steps_within(poolrt_tap_position(axis, window, 0),
                                                      axis->dilation, axis->kernel, axis->image);
        taps.first = poolrt_tap_position(axis, window, real.begin);
        taps.count = real.end - real.begin;
    }
    return taps;
}

// One axis's factor of an average's divisor. The divisor is op->divisor where that is not 0, and
// else the product of these factors, taken in floating point: it may not fit in int64_t.
static inline int64_t poolrt_window_divisor(const poolrt_op *op, const poolrt_axis *axis,
                                            int64_t window)
{
    if (!(op->flags & POOLRT_COUNT_PADDING))
        return poolrt_window_taps(op, axis, window).count;
    const int64_t padded = axis->pad_begin + axis->image + axis->pad_end;
    return poolrt_steps_within(window * axis->stride, axis->dilation, axis->kernel, padded).end;
}

// Positions in one plane of the image.
static inline int64_t poolrt_op_image_size(const poolrt_op *op)
{
    int64_t size = 1;
    for (int64_t a = 0; a < op->axis_count; a++)
        size *= op->axes[a].image;
    return size;
}

// Windows on one plane of the image.
static inline int64_t poolrt_op_window_count(const poolrt_op *op)
{
    int64_t count = 1;
    for (int64_t a = 0; a < op->axis_count; a++)
        count *= op->axes[a].windows;
    return count;
}

// Taps in the kernel, or INT64_MAX where a pool's mostly padded kernel has more.
static inline int64_t poolrt_op_tap_count(const poolrt_op *op)
{
    int64_t count = 1;
    for (int64_t a = 0; a < op->axis_count; a++)
        count = count > INT64_MAX / op->axes[a].kernel ? INT64_MAX : count * op->axes[a].kernel;
    return count;
}

#endif
