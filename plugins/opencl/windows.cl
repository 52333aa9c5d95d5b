// Which elements of the input one output depends on. Offsets are unsigned, and a step may wrap.
#define INLINE static inline __attribute__((always_inline))

// Fully unrolled, which keeps the arrays that it indexes in registers.
#define FOR_EACH_AXIS(a, g)                                                                        \
    _Pragma("unroll") for (uint a = 0; a < AXES; a++) if (a < (g)->axis_count)

INLINE word divide(word n, constant divisor *by)
{
#if WIDE
    return n / by->value;
#else
    return (n + mul_hi(n, by->magic)) >> by->shift;
#endif
}

INLINE word divide_up(word n, constant divisor *by)
{
    return divide(n + by->value - 1, by);
}

// Takes the innermost coordinate off a row-major offset.
INLINE word peel(word *offset, constant divisor *extent)
{
    const word rest = divide(*offset, extent);
    const word coordinate = *offset - rest * extent->value;
    *offset = rest;
    return coordinate;
}

// The offsets first, first + step, ... along one axis.
typedef struct walk {
    word first;
    word step;
    word count;
} walk;

// How many taps of a window lie before a position.
INLINE word taps_before(constant axis_geometry *axis, word window, word position)
{
    const word start = window * axis->stride.value;
    return min(axis->taps.value, divide_up(max(position, start) - start, &axis->dilation));
}

// The real taps of a window, in the image.
INLINE walk window_taps(constant axis_geometry *axis, word window, bool adaptive)
{
    word first, count;
    if (adaptive) {
        first = divide(window * axis->image.value, &axis->windows);
        count = divide_up((window + 1) * axis->image.value, &axis->windows) - first;
    } else {
        const word skipped = taps_before(axis, window, axis->image_begin);
        first = window * axis->stride.value + skipped * axis->dilation.value - axis->image_begin;
        count = taps_before(axis, window, axis->image_end) - skipped;
    }
    return (walk){first * axis->image_pitch, axis->dilation.value * axis->image_pitch, count};
}

// The taps that fall on a position of the image, in the columns.
INLINE walk taps_on(constant axis_geometry *axis, word coordinate)
{
    // Solves window * stride + tap * dilation = position for the lowest tap, by rounding each
    // unknown in turn. Without dilation, the first round finds it.
    const word position = axis->image_begin + coordinate;
    word tap = 0;
    while (tap < axis->taps.value && tap * axis->dilation.value <= position) {
        const word window = min(divide(position - tap * axis->dilation.value, &axis->stride),
                                axis->windows.value - 1);
        const word rest = position - window * axis->stride.value;
        tap = divide_up(rest, &axis->dilation);
        if (tap < axis->taps.value && tap * axis->dilation.value == rest)
            return (walk){tap * axis->tap_pitch + window * axis->window_pitch,
                          axis->tap_period.value * axis->tap_pitch -
                              axis->window_period.value * axis->window_pitch,
                          1 + min(divide(axis->taps.value - 1 - tap, &axis->tap_period),
                                  divide(window, &axis->window_period))};
    }
    return (walk){0, 0, 0};
}

// One lane's share of a walk: every 2^bits-th offset.
INLINE walk lane_share(walk all, word lane, word bits)
{
    return (walk){all.first + lane * all.step, all.step << bits,
                  (all.count + ((word)1 << bits) - 1 - lane) >> bits};
}
