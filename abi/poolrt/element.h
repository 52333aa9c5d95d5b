// One element of any type, to and from double: for plain loops, tools and tests. Link with -lm.
#ifndef POOLRT_ELEMENT_H
#define POOLRT_ELEMENT_H

#include "base.h"

#include <math.h>

// Both 16-bit floats are a sign, an exponent and this many bits of fraction.
#define POOLRT_FLOAT16_FRACTION 10
#define POOLRT_BFLOAT16_FRACTION 7

static inline double poolrt_short_float_decode(uint16_t bits, int fraction_bits)
{
    const int one = 1 << fraction_bits;
    const int top = 0x7fff >> fraction_bits;
    const int exponent = (bits & 0x7fff) >> fraction_bits;
    const int fraction = bits & (one - 1);
    double magnitude = fraction ? NAN : INFINITY;
    if (exponent != top)
        magnitude =
            ldexp(exponent ? one + fraction : 2 * fraction, exponent - top / 2 - fraction_bits);
    return bits & 0x8000 ? -magnitude : magnitude;
}

// Rounds once, to nearest, ties to even.
static inline uint16_t poolrt_short_float_encode(double value, int fraction_bits)
{
    const int top = 0x7fff >> fraction_bits;
    const int bias = top / 2;
    const double magnitude = fabs(value);
    int bits = isnan(value) ? 0x7fff : top << fraction_bits;
    if (magnitude < ldexp(1, bias + 1)) {
        const int exponent = magnitude < ldexp(1, 1 - bias) ? 1 - bias : ilogb(magnitude);
        // The leading one, and any carry from rounding, add to the exponent field.
        bits = ((exponent + bias - 1) << fraction_bits) +
               (int)nearbyint(ldexp(magnitude, fraction_bits - exponent));
    }
    return (uint16_t)(signbit(value) ? bits | 0x8000 : bits);
}

// data[index]. 64-bit integers beyond 2^53 are rounded.
static inline double poolrt_element_load(poolrt_dtype dtype, const void *data, int64_t index)
{
    switch (dtype) {
    case POOLRT_FLOAT32: return ((const float *)data)[index];
    case POOLRT_FLOAT64: return ((const double *)data)[index];
    case POOLRT_FLOAT16:
        return poolrt_short_float_decode(((const uint16_t *)data)[index], POOLRT_FLOAT16_FRACTION);
    case POOLRT_BFLOAT16:
        return poolrt_short_float_decode(((const uint16_t *)data)[index], POOLRT_BFLOAT16_FRACTION);
    case POOLRT_INT8: return ((const int8_t *)data)[index];
    case POOLRT_UINT8: return ((const uint8_t *)data)[index];
    case POOLRT_INT16: return ((const int16_t *)data)[index];
    case POOLRT_UINT16: return ((const uint16_t *)data)[index];
    case POOLRT_INT32: return ((const int32_t *)data)[index];
    case POOLRT_UINT32: return ((const uint32_t *)data)[index];
    case POOLRT_INT64: return (double)((const int64_t *)data)[index];
    case POOLRT_UINT64: return (double)((const uint64_t *)data)[index];
    default: return NAN;
    }
}

// data[index] = value. For an integer type the value must fit in int64_t; it then wraps.
static inline void poolrt_element_store(poolrt_dtype dtype, void *data, int64_t index, double value)
{
    switch (dtype) {
    case POOLRT_FLOAT32: ((float *)data)[index] = (float)value; break;
    case POOLRT_FLOAT64: ((double *)data)[index] = value; break;
    case POOLRT_FLOAT16:
        ((uint16_t *)data)[index] = poolrt_short_float_encode(value, POOLRT_FLOAT16_FRACTION);
        break;
    case POOLRT_BFLOAT16:
        ((uint16_t *)data)[index] = poolrt_short_float_encode(value, POOLRT_BFLOAT16_FRACTION);
        break;
    case POOLRT_INT8:
    case POOLRT_UINT8: ((uint8_t *)data)[index] = (uint8_t)(int64_t)value; break;
    case POOLRT_INT16:
    case POOLRT_UINT16: ((uint16_t *)data)[index] = (uint16_t)(int64_t)value; break;
    case POOLRT_INT32:
    case POOLRT_UINT32: ((uint32_t *)data)[index] = (uint32_t)(int64_t)value; break;
    case POOLRT_INT64:
    case POOLRT_UINT64: ((int64_t *)data)[index] = (int64_t)value; break;
    default: break;
    }
}

#endif
