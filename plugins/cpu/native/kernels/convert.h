// Elements to lanes and back.
#ifndef POOLRT_NATIVE_CONVERT_H
#define POOLRT_NATIVE_CONVERT_H

#include "vector.h"

// GCC makes one instruction of this form, and several of __builtin_convertvector.
#if LANES > 1
#define LANE_OF(i, value) (value)[i]
#else
#define LANE_OF(i, value) (value)
#endif

#if LANE == ELEMENT

INLINE vector widen(elements packed)
{
    return packed;
}

INLINE elements narrow(vector value)
{
    return value;
}

#elif LANE == TYPE_INT16

// The max of 16-bit floats needs no arithmetic, only their order. Flipping the magnitude of
// negative numbers gives that; the subtraction then wraps negative NaNs round to the top.
#define NEGATIVE_NANS (ELEMENT == TYPE_FLOAT16 ? 0x3ff : 0x7f)

INLINE vector flip_negative(vector value)
{
    return (vector)(value ^ ((value >> 15) & 0x7fff));
}

INLINE vector widen(elements packed)
{
    return (vector)((elements)flip_negative((vector)packed) - NEGATIVE_NANS);
}

INLINE elements narrow(vector key)
{
    return (elements)flip_negative((vector)((elements)key + NEGATIVE_NANS));
}

#elif SHORT_FLOAT

typedef LANES_OF(float) floats;
typedef LANES_OF(uint32_t) words;

INLINE words as_words(floats value)
{
    words result;
    memcpy(&result, &value, sizeof result);
    return result;
}

INLINE floats as_floats(words value)
{
    floats result;
    memcpy(&result, &value, sizeof result);
    return result;
}

// `yes` where a > b, for a and b below 2^31.
INLINE words where_above(words a, uint32_t b, words yes, words no)
{
    const words mask = 0 - ((b - a) >> 31);
    return (yes & mask) | (no & ~mask);
}

INLINE vector widen(elements packed)
{
#if ELEMENT == TYPE_FLOAT16 && LANE == TYPE_FLOAT32 && defined(FROM_FLOAT16)
    return FROM_FLOAT16(packed);
#elif ELEMENT == TYPE_BFLOAT16 && LANE == TYPE_FLOAT32 && defined(FROM_BFLOAT16)
    return (vector)FROM_BFLOAT16(packed);
#else
    const words half = {EACH_LANE(LANE_OF, packed)};
#if ELEMENT == TYPE_BFLOAT16
    return CONVERT(as_floats(half << 16), vector);
#else
    const words magnitude = (half & 0x7fff) << 13;
    const words subnormal = as_words(as_floats(magnitude + 0x38800000) - 0x1p-14F);
    const words finite = where_above(magnitude, 0x007fffff, magnitude + 0x38000000, subnormal);
    const words any = where_above(magnitude, 0x0f7fffff, magnitude | 0x7f800000, finite);
    return CONVERT(as_floats(any | (half & 0x8000) << 16), vector);
#endif
#endif
}

// Rounds to nearest, ties to even.
INLINE elements narrow(vector value)
{
#if ELEMENT == TYPE_FLOAT16 && LANE == TYPE_FLOAT32 && defined(TO_FLOAT16)
    return (elements)TO_FLOAT16(value);
#else
    const words single = as_words(CONVERT(value, floats));
#if ELEMENT == TYPE_BFLOAT16 && (REDUCTION == REDUCE_ARGMAX || REDUCTION == REDUCE_EXTREME)
    // A max is exact already, and its NaN may be all ones, which rounding would carry out of.
    return CONVERT(single >> 16, elements);
#elif ELEMENT == TYPE_BFLOAT16 && LANE == TYPE_FLOAT32 && defined(TO_BFLOAT16)
    return (elements)TO_BFLOAT16(single);
#elif ELEMENT == TYPE_BFLOAT16
    // A NaN from arithmetic on bfloat16 has no low bits to carry.
    return CONVERT((single + 0x7fff + (single >> 16 & 1)) >> 16, elements);
#else
    const words magnitude = single & 0x7fffffff;
    const words subnormal = as_words(as_floats(magnitude) + 0.5F) - 0x3f000000;
    const words normal = (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
    const words infinite = 0x7c00 + ((0x7f800000 - magnitude) >> 31 << 9); // or NaN
    const words finite = where_above(magnitude, 0x387fffff, normal, subnormal);
    const words any = where_above(magnitude, 0x477fffff, infinite, finite);
    return CONVERT(any | (single >> 16 & 0x8000), elements);
#endif
#endif
}

#else

INLINE vector widen(elements packed)
{
    const vector value = {EACH_LANE(LANE_OF, packed)};
    return value;
}

INLINE elements narrow(vector value)
{
    return CONVERT(value, elements);
}

#endif

INLINE vector load_elements(const char *source, const char *end)
{
    elements packed;
    load_before(&packed, sizeof packed, source, end);
    return widen(packed);
}

INLINE void store_elements(char *target, vector value, int64_t count)
{
    const elements packed = narrow(value);
    if (__builtin_constant_p(count) && count == LANES)
        memcpy(target, &packed, sizeof packed);
    else
        store_first(target, &packed, sizeof packed, (size_t)count * sizeof(element));
}

#endif
