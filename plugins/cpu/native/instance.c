// Compiled once per instance: the build defines REDUCTION, ELEMENT, INSTANCE_NAME and the level.
#include "instance.h"

#if REDUCTION == REDUCE_HASTY_MAX
#undef REDUCTION
#define REDUCTION REDUCE_MAX
#define KEEPS_NAN 0
#elif REDUCTION == REDUCE_HASTY_ARGMAX
#undef REDUCTION
#define REDUCTION REDUCE_ARGMAX
#define KEEPS_NAN 0
#else
#define KEEPS_NAN 1
#endif

#if REDUCTION == REDUCE_COLUMNS || REDUCTION == REDUCE_COLUMNS_IN_DOUBLE
#include "kernels/columns.h"
#else
#include "kernels/pooling.h"
#endif

const instance INSTANCE_NAME = INSTANCE_TABLE;
