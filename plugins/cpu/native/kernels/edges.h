// Loads and stores of elements at the end of a row, or of the tensor.
#ifndef POOLRT_NATIVE_EDGES_H
#define POOLRT_NATIVE_EDGES_H

#include "convert.h"

// For rare paths. What lies outside the tensor reads as zeros.
OUT_OF_LINE vector load_within(const char *source, const char *tensor, const char *tensor_end)
{
    if (source >= tensor && tensor_end - source >= (ptrdiff_t)sizeof(elements))
        return load_elements(source, NULL);
    char staged[sizeof(elements)] = {0};
    const int64_t begin = greater(tensor - source, 0);
    const int64_t end = lesser(tensor_end - source, sizeof staged);
    if (begin < end)
        memcpy(staged + begin, source + begin, (size_t)(end - begin));
    return load_elements(staged, NULL);
}

OUT_OF_LINE void store_few(char *target, vector value, int64_t count)
{
    if (count > 0)
        store_elements(target, value, count);
}

// The first few lanes of a vector, perhaps none, for a loop that uses as many again and again.
typedef struct extent {
    bits lanes;
    uint64_t bytes; // as a mask
    int64_t count;
} extent;

INLINE extent extent_of(int64_t count)
{
    const extent result = {first_lanes(count),
                           count ? ~(uint64_t)0 >> (64 - count * sizeof(element)) : 0, count};
    return result;
}

// The other lanes are those of `rest`. Nothing is read from `end` on.
INLINE vector load_some(const char *source, const extent *some, vector rest, const char *end)
{
#ifdef HAS_MASKED_STORES
    (void)end;
    elements packed = narrow(rest);
    load_masked(&packed, sizeof packed, source, some->bytes);
    return widen(packed);
#else
    const bool is_safe = end - source >= (ptrdiff_t)sizeof(elements);
    const vector loaded = __builtin_expect(is_safe, 1) ? load_elements(source, NULL)
                                                       : load_within(source, source, end);
    return choose(some->lanes, loaded, rest);
#endif
}

// Up to `room` elements may be overwritten with anything.
INLINE void store_some(char *target, vector value, const extent *some, int64_t room)
{
#ifdef HAS_MASKED_STORES
    (void)room;
    const elements packed = narrow(value);
    store_masked(target, &packed, sizeof packed, some->bytes);
#else
    if (__builtin_expect(room >= LANES, 1))
        store_elements(target, value, LANES);
    else
        store_few(target, value, some->count);
#endif
}

#endif
