// The SIMD levels that the plugin was built with, and their instances.
#ifndef POOLRT_NATIVE_LEVELS_H
#define POOLRT_NATIVE_LEVELS_H

#include "plugins/cpu/native/instance.h"

typedef enum simd_level { LEVEL_PLAIN, LEVEL_BASELINE, LEVEL_AVX2, LEVEL_AVX512 } simd_level;

// The highest level that the processor has, up to the one that `cap` names, if it is not NULL.
poolrt_status highest_level(const char *cap, simd_level *out_level, poolrt_error *error);

// The instance at the highest level up to *level that was built, which it stores; or NULL.
const instance *find_instance(int reduction, poolrt_dtype element, simd_level *level);

const char *level_name(simd_level level);

// NULL if this build has none.
const instance *instance_at(simd_level level, int reduction, poolrt_dtype element);

#endif
