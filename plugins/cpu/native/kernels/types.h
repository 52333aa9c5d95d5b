// An instance's types, from its REDUCTION and ELEMENT.
//
//     element   what tensors hold; the 16-bit floats are their bits
//     lane      what the reduction computes in, and scratch memory holds
//     vector    LANES of those
//     bits      a vector of signed integers as wide as the lanes: a mask, or a float's bits
#ifndef POOLRT_NATIVE_TYPES_H
#define POOLRT_NATIVE_TYPES_H

#include "../instance.h"
#include "simd.h"

#include <math.h>
#include <string.h>

// poolrt_dtype again, for the preprocessor.
#define TYPE_FLOAT32 1
#define TYPE_FLOAT64 2
#define TYPE_FLOAT16 3
#define TYPE_BFLOAT16 4
#define TYPE_INT8 5
#define TYPE_UINT8 6
#define TYPE_INT16 7
#define TYPE_UINT16 8
#define TYPE_INT32 9
#define TYPE_UINT32 10
#define TYPE_INT64 11
#define TYPE_UINT64 12

#define C_TYPE_1 float
#define C_TYPE_2 double
#define C_TYPE_3 uint16_t
#define C_TYPE_4 uint16_t
#define C_TYPE_5 int8_t
#define C_TYPE_6 uint8_t
#define C_TYPE_7 int16_t
#define C_TYPE_8 uint16_t
#define C_TYPE_9 int32_t
#define C_TYPE_10 uint32_t
#define C_TYPE_11 int64_t
#define C_TYPE_12 uint64_t
#define PASTE(a, b) a##b
#define C_TYPE(type) PASTE(C_TYPE_, type)

#define SHORT_FLOAT (ELEMENT == TYPE_FLOAT16 || ELEMENT == TYPE_BFLOAT16)

#if REDUCTION == REDUCE_COLUMNS_IN_DOUBLE
#define LANE TYPE_FLOAT64
#elif REDUCTION == REDUCE_MAX && SHORT_FLOAT
#define LANE TYPE_INT16 // a key with the float's order
#elif SHORT_FLOAT
#define LANE TYPE_FLOAT32
#elif REDUCTION == REDUCE_ARGMAX && (ELEMENT == TYPE_INT8 || ELEMENT == TYPE_UINT8)
#define LANE TYPE_INT32 // as wide as the index beside it
#else
#define LANE ELEMENT
#endif

#define FLOAT_LANE (LANE == TYPE_FLOAT32 || LANE == TYPE_FLOAT64)

#if LANE == TYPE_INT8 || LANE == TYPE_UINT8
#define LANE_BYTES 1
typedef int8_t lane_bits;
typedef uint8_t unsigned_lane_bits;
#elif LANE == TYPE_INT16 || LANE == TYPE_UINT16
#define LANE_BYTES 2
typedef int16_t lane_bits;
typedef uint16_t unsigned_lane_bits;
#elif LANE == TYPE_FLOAT32 || LANE == TYPE_INT32 || LANE == TYPE_UINT32
#define LANE_BYTES 4
typedef int32_t lane_bits;
typedef uint32_t unsigned_lane_bits;
#else
#define LANE_BYTES 8
typedef int64_t lane_bits;
typedef uint64_t unsigned_lane_bits;
#endif

#ifdef VECTOR_BYTES
#define LANES (VECTOR_BYTES / LANE_BYTES)
#define LANES_OF(type) type __attribute__((vector_size(LANES * sizeof(type))))
#define CONVERT(value, type) __builtin_convertvector(value, type)
#define WHERE(condition) ((bits)(condition))
#else
#define LANES 1
#define LANES_OF(type) type
#define CONVERT(value, type) ((type)(value))
#define WHERE(condition) ((bits)((condition) ? -1 : 0))
#endif

#if LANES == 64
#define EACH_LANE(f, x) EACH_64(f, 0, x)
#elif LANES == 32
#define EACH_LANE(f, x) EACH_32(f, 0, x)
#elif LANES == 16
#define EACH_LANE(f, x) EACH_16(f, 0, x)
#elif LANES == 8
#define EACH_LANE(f, x) EACH_8(f, 0, x)
#elif LANES == 4
#define EACH_LANE(f, x) EACH_4(f, 0, x)
#elif LANES == 2
#define EACH_LANE(f, x) EACH_2(f, 0, x)
#else
#define EACH_LANE(f, x) EACH_1(f, 0, x)
#endif

typedef C_TYPE(ELEMENT) element;
typedef C_TYPE(LANE) lane;
typedef LANES_OF(element) elements;
typedef LANES_OF(lane) vector;
typedef LANES_OF(lane_bits) bits;
typedef LANES_OF(unsigned_lane_bits) unsigned_bits;

#endif
