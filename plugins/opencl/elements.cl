// How elements are stored, and `real`, the type that kernels compute in. The host defines
// DTYPE_name and ELEMENT, the type of the stored bits.
#ifdef DTYPE_float64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double real;
#else
typedef float real;
#endif

typedef ELEMENT element;

static real load(global const element *data, word at)
{
#if defined DTYPE_float16
    return vload_half(at, (global const half *)data);
#elif defined DTYPE_bfloat16
    return as_float((uint)data[at] << 16);
#else
    return data[at];
#endif
}

// Rounds to nearest, ties to even. Integers saturate, which makes -inf their minimum.
static void store(global element *data, word at, real value)
{
#if defined DTYPE_float16
    vstore_half_rte(value, at, (global half *)data);
#elif defined DTYPE_bfloat16
    const uint bits = as_uint(value);
    data[at] = isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#elif defined DTYPE_int8
    data[at] = convert_char_sat(value);
#elif defined DTYPE_uint8
    data[at] = convert_uchar_sat(value);
#else
    data[at] = value;
#endif
}
