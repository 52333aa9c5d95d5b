// Axis numbers as users write them.
#include "graph/glue/glue.h"

#include <inttypes.h>

poolrt_status resolve_axis(int64_t *axis, int rank, poolrt_error *error)
{
    if (*axis < -rank || *axis >= rank)
        return poolrt_fail(error, POOLRT_INVALID,
                           "axis %" PRId64 " is out of range for a tensor of rank %d", *axis, rank);
    *axis += *axis < 0 ? rank : 0;
    return POOLRT_OK;
}

poolrt_status resolve_axes(struct list *axes, int rank, uint32_t *out_set, poolrt_error *error)
{
    *out_set = 0;
    for (int i = 0; i < axes->count; i++) {
        TRY(resolve_axis(&axes->values[i], rank, error));
        if (*out_set >> axes->values[i] & 1)
            return poolrt_fail(error, POOLRT_INVALID, "axis %" PRId64 " is named twice",
                               axes->values[i]);
        *out_set |= 1U << axes->values[i];
    }
    return POOLRT_OK;
}

void default_axes(struct list *axes, int count)
{
    if (axes->given)
        return;
    axes->count = count;
    for (int i = 0; i < count; i++)
        axes->values[i] = i;
}
