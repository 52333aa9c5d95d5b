// What sets max, max with indices, average and Lp apart: how a tap is read, how two partial
// results combine, and how the last one is written.
#ifndef POOLRT_NATIVE_REDUCTION_H
#define POOLRT_NATIVE_REDUCTION_H

#include "edges.h"
#include "nest.h"

#if REDUCTION > REDUCE_MEAN
#include "power.h"
#endif

#define ROOTS (REDUCTION == REDUCE_SQUARE || REDUCTION == REDUCE_POWER)
#define SUMS (REDUCTION == REDUCE_MEAN || ROOTS)
#define COUNTS_TAPS (SUMS || REDUCTION == REDUCE_EXTREME)
#define INDEXED (REDUCTION == REDUCE_ARGMAX)

// Fast paths take long to compile, so they are for the ops, types and processors that networks use.
#if LANES >= 4 &&                                                                                  \
    (REDUCTION == REDUCE_MAX || REDUCTION == REDUCE_MEAN || REDUCTION == REDUCE_SQUARE) &&         \
    (ELEMENT == TYPE_FLOAT32 || (VECTOR_BYTES > 16 && ELEMENT <= TYPE_UINT8))
#define HAS_FAST_PATHS 1
#else
#define HAS_FAST_PATHS 0
#endif

// A winner's index less that of its window's first tap. Ops where that needs more bits than a
// lane has run at the plain level.
#if LANES > 1
typedef bits tags;
#else
typedef int64_t tags;
#endif

typedef struct partial {
    vector value;
#if INDEXED
    tags tag;
#endif
} partial;

// The part of a sweep that its inner loops need, to be kept in registers.
typedef struct settings {
    bool to_output;
    bool divides;
    bool keeps_sign;
    double p;
    lane divisor;
    lane rescale; // Lp: the taps of a whole kernel, or 0
    const char *divisors;
    int64_t *indices;
    char *target;
#if INDEXED
    int64_t lane_indices[LANES];
#endif
} settings;

INLINE settings settings_of(const sweep *work)
{
    settings set;
    set.to_output = work->to_output;
    set.divides = work->divides;
    set.p = work->op->p;
    set.keeps_sign = work->op->flags & POOLRT_SIGNED_POWER;
    set.divisor = FLOAT_LANE ? (lane)work->divisor : 0;
    set.rescale = ROOTS && work->op->flags & POOLRT_RESCALE_PARTIAL;
    for (int a = 0; set.rescale != 0 && a < work->op->axis_count; a++)
        set.rescale = (lane)(set.rescale * (lane)work->op->axes[a].kernel);
    set.divisors = work->divisors;
    set.indices = work->indices;
    set.target = work->target;
#if INDEXED
    for (int i = 0; i < LANES; i++)
        set.lane_indices[i] = i * work->lane_aside;
#endif
    return set;
}

INLINE partial tagged(vector value, int64_t tag)
{
    partial result;
    result.value = value;
#if INDEXED && LANES > 1
    result.tag = splat_bits((lane_bits)tag);
#elif INDEXED
    result.tag = tag;
#endif
    (void)tag;
    return result;
}

INLINE partial retagged(partial total, int64_t increase)
{
#if INDEXED
    total.tag += tagged(total.value, increase).tag;
#endif
    (void)increase;
    return total;
}

// What padding holds, and an empty window gives.
INLINE vector identity(void)
{
#if SUMS || ELEMENT == TYPE_UINT8
    return splat(0);
#elif FLOAT_LANE
    return splat(-INFINITY);
#else
    return splat((lane)(INT64_MIN >> (64 - 8 * sizeof(element))));
#endif
}

// Padding in place of the other lanes.
INLINE vector keep_lanes(bits mask, vector value)
{
    return from_bits((as_bits(value) & mask) | (as_bits(identity()) & ~mask));
}

typedef struct reader {
    bool from_input;
    bool is_slow;    // for rare paths: not inlined, so the other fields need not be constants
    int stride;      // from lane to lane
    const char *end; // NULL where no load comes near that of the tensor
} reader;

// Where reading an element is a plain load, input and scratch memory share their code.
#define READS_DIFFER (!INDEXED && (LANE != ELEMENT || REDUCTION > REDUCE_MEAN))

INLINE int64_t source_bytes(reader how)
{
    return how.from_input ? sizeof(element) : sizeof(lane);
}

// What an element adds to a window's total.
INLINE vector term_of(const settings *set, vector x)
{
    (void)set;
#if REDUCTION == REDUCE_SQUARE
    return x * x;
#elif REDUCTION == REDUCE_POWER
    const vector base = set->keeps_sign ? x : absolute(x);
    return set->p == 1 ? base : raise_to(base, set->p);
#elif REDUCTION == REDUCE_EXTREME
    return set->p > 0 ? absolute(x) : -absolute(x);
#else
    return x;
#endif
}

INLINE vector read_vector(const char *source, reader how, int number)
{
    source += source_bytes(how) * LANES * number;
    return how.from_input ? load_elements(source, how.end) : load_lanes(source, how.end);
}

INLINE vector read_terms(const settings *set, const char *source, reader how)
{
    vector parts[MAX_LANE_STRIDE];
    parts[0] = read_vector(source, how, 0);
    UNROLLED
    for (int i = 1; i < MAX_LANE_STRIDE; i++)
        parts[i] = LANES > 1 && i < how.stride ? read_vector(source, how, i) : parts[0];
    const vector x = every_nth(parts, how.stride, 0);
    return how.from_input ? term_of(set, x) : x;
}

OUT_OF_LINE vector read_terms_slowly(const settings *set, const char *source, reader how)
{
    return read_terms(set, source, how);
}

INLINE partial read_tap(const settings *set, const char *source, reader how, int64_t tag)
{
    return tagged(how.is_slow ? read_terms_slowly(set, source, how) : read_terms(set, source, how),
                  tag);
}

// `no`, with the lanes of `yes` where the mask is set.
INLINE partial choose_partial(bits mask, partial yes, partial no)
{
    no.value = choose(mask, yes.value, no.value);
#if INDEXED
    no.tag = (yes.tag & mask) | (no.tag & ~mask);
#endif
    return no;
}

// `later` comes from taps after all those of `earlier`.
INLINE partial combine(partial earlier, partial later)
{
#if INDEXED && LANE == TYPE_FLOAT32 && defined(HAS_MASKED_STORES)
    // GCC makes three instructions of each choice, unless it is told to use a mask register.
    __mmask16 wins = _mm512_cmp_ps_mask(later.value, earlier.value, _CMP_GT_OS);
#if KEEPS_NAN
    wins |= _mm512_cmp_ps_mask(later.value, later.value, _CMP_UNORD_Q);
    earlier.value = _mm512_mask_mov_ps(earlier.value, wins, later.value);
#else
    earlier.value = larger(earlier.value, later.value);
#endif
    earlier.tag = (bits)_mm512_mask_mov_epi32((__m512i)earlier.tag, wins, (__m512i)later.tag);
    return earlier;
#elif INDEXED
    const bits wins = WHERE(later.value > earlier.value);
    partial total =
        choose_partial(KEEPS_NAN ? (bits)(wins | unordered(later.value)) : wins, later, earlier);
    if (!KEEPS_NAN)
        total.value = larger(earlier.value, later.value);
    return total;
#elif SUMS
    return tagged(earlier.value + later.value, 0);
#else
    return tagged(larger(earlier.value, later.value), 0);
#endif
}

// Combines neighbouring lanes of two partial results, whose taps may be in any order.
INLINE partial combine_pairs(partial a, partial b)
{
    partial even = tagged(SHUFFLE(a.value, b.value, ALTERNATE, 0), 0);
    partial odd = tagged(SHUFFLE(a.value, b.value, ALTERNATE, 1), 0);
#if INDEXED
    even.tag = SHUFFLE(a.tag, b.tag, ALTERNATE, 0);
    odd.tag = SHUFFLE(a.tag, b.tag, ALTERNATE, 1);
    const bits in_order = WHERE(even.tag < odd.tag);
    return combine(choose_partial(in_order, even, odd), choose_partial(in_order, odd, even));
#else
    return combine(even, odd);
#endif
}

INLINE vector divisors_at(const settings *set, int64_t aside)
{
    if (!COUNTS_TAPS || !set->divisors)
        return splat(set->divisor);
    return (vector)(load_lanes(set->divisors + aside * LANE_BYTES, NULL) * set->divisor);
}

// Turns a window's total into its result. For Lp the divisor is the count of real taps.
INLINE vector finish(const settings *set, vector total, vector divisors)
{
    (void)set, (void)divisors;
#if REDUCTION == REDUCE_MEAN
    // Not by the reciprocal: the mean of equal numbers would not always be that number.
    return total / divisors;
#elif ROOTS
    if (set->rescale != 0)
        total *= set->rescale / divisors;
#if REDUCTION == REDUCE_SQUARE
    total = square_root(total);
#else
    if (set->p != 1)
        total = set->p == 2 ? square_root(total) : raise_to(total, 1 / set->p);
#endif
    return choose(WHERE(divisors == splat(0)), splat(0), total);
#elif REDUCTION == REDUCE_EXTREME
    return choose(WHERE(divisors == splat(0)), splat(0), absolute(total));
#else
    return total;
#endif
}

#if INDEXED
INLINE void store_indices(const settings *set, int64_t *target, tags tag, int64_t first,
                          int64_t count)
{
#if LANES > 1
    typedef int64_t indices __attribute__((vector_size(VECTOR_BYTES)));
    const bits zero = splat_bits(0);
    const bits halves[2] = {LANE_BYTES == 8 ? tag : SHUFFLE(tag, zero, ZIP, 0),
                            SHUFFLE(tag, zero, ZIP, 1)};
    const int64_t each = VECTOR_BYTES / 8;
    UNROLLED
    for (int64_t i = 0; i < LANES; i += each) {
        indices steps;
        memcpy(&steps, set->lane_indices + i, sizeof steps);
        const indices result = (indices)halves[i / each] + steps + first;
        if (count >= i + each)
            memcpy(target + i, &result, sizeof result);
        else if (count > i)
            store_first((char *)(target + i), &result, sizeof result, (size_t)(count - i) * 8);
    }
#else
    (void)set, (void)count;
    *target = first + tag;
#endif
}
#endif

INLINE void store_results(const settings *set, const partial *results, nest_point at,
                          const nest_loop *step, int ways, int64_t count)
{
    const bool as_elements = LANE == ELEMENT || INDEXED || set->to_output;
    UNROLLED
    for (int w = 0; w < ways; w++, at = advance(at, step, 1)) {
        if (as_elements)
            store_elements(set->target + at.target * sizeof(element), results[w].value, count);
        else
            store_lanes(set->target + at.target * LANE_BYTES, results[w].value, count);
#if INDEXED
        store_indices(set, set->indices + at.target, results[w].tag, at.aside, count);
#endif
    }
}

// To the output, where up to `room` results may be overwritten.
INLINE void store_some_results(const settings *set, partial result, nest_point at,
                               const extent *some, int64_t room)
{
    store_some(set->target + at.target * sizeof(element), result.value, some, room);
#if INDEXED
    store_indices(set, set->indices + at.target, result.tag, at.aside,
                  room >= LANES ? LANES : some->count);
#endif
}

// Finishes `ways` vectors of totals, and writes the first `count` lanes of each, a step apart.
INLINE void write_results(const settings *set, partial *totals, nest_point at,
                          const nest_loop *step, int ways, int64_t count)
{
    if (COUNTS_TAPS && set->divides) {
        UNROLLED
        for (int w = 0; w < ways; w++)
            totals[w].value =
                finish(set, totals[w].value, divisors_at(set, at.aside + w * step->aside));
    }
    if (count == LANES)
        store_results(set, totals, at, step, ways, LANES);
    else
        store_results(set, totals, at, step, ways, count);
}

#endif
