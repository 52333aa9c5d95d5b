// Unpooling: a scatter, which clears the image just ahead of itself while that is in the cache.
#ifndef POOLRT_NATIVE_UNPOOL_H
#define POOLRT_NATIVE_UNPOOL_H

#include "grid.h"

typedef struct unpool_plan {
    int64_t element_bytes;
    int64_t inner;
    int64_t image;
    int64_t windows;
    // Planes and, with too few of those, positions: then each tile reads all the plane's indices.
    grid tiles;
} unpool_plan;

enum { CLEARED_AHEAD_BYTES = 8192 };

static inline void plan_unpool(unpool_plan *plan, const poolrt_op *op, const machine *cpu)
{
    plan->element_bytes = (int64_t)poolrt_dtype_size(op->dtype);
    plan->inner = op->inner;
    plan->image = op->axes[0].image;
    plan->windows = op->axes[0].windows;
    for (int d = 0; d < GRID_DIMENSIONS; d++)
        plan->tiles.dimensions[d] = cut(1, 1, 1);
    plan->tiles.dimensions[PLANES] = cut(op->outer, op->outer, 1);
    plan->tiles.dimensions[COLUMNS] = cut(plan->image, plan->image, 1);
    balance(&plan->tiles, cpu->threads);
}

static inline int64_t clear_to(char *image, int64_t position_bytes, int64_t begin, int64_t end)
{
    memset(image + begin * position_bytes, 0, (size_t)((end - begin) * position_bytes));
    return end;
}

// Whether an index is valid, but in another tile.
static inline bool is_anothers(const unpool_plan *plan, poolrt_range own, int64_t index)
{
    return (index >= 0 && index < own.begin) || (index >= own.end && index < plan->image);
}

// Scatters elements while their indices are among the `ready` ones, and returns where it stops.
INLINE int64_t scatter_channels(const char *values, const int64_t *indices, char *plane,
                                poolrt_range elements, poolrt_range ready, int64_t inner,
                                int64_t size)
{
    const uint64_t count = (uint64_t)range_size(ready);
    int64_t n = elements.begin;
    for (int64_t i = n % inner; n < elements.end; n++, i = i + 1 < inner ? i + 1 : 0) {
        const int64_t index = indices[n];
        if ((uint64_t)index - (uint64_t)ready.begin >= count)
            break;
        memcpy(plane + (index * inner + i) * size, values + n * size, (size_t)size);
    }
    return n;
}

// A single channel has a loop of its own, which need not count them.
INLINE int64_t scatter_sized(const char *values, const int64_t *indices, char *plane,
                             poolrt_range elements, poolrt_range ready, int64_t inner, int64_t size)
{
    return inner == 1 ? scatter_channels(values, indices, plane, elements, ready, 1, size)
                      : scatter_channels(values, indices, plane, elements, ready, inner, size);
}

OUT_OF_LINE int64_t scatter(const unpool_plan *plan, const char *values, const int64_t *indices,
                            char *plane, poolrt_range elements, poolrt_range ready)
{
    const int64_t inner = plan->inner;
    switch (plan->element_bytes) {
    case 1: return scatter_sized(values, indices, plane, elements, ready, inner, 1);
    case 2: return scatter_sized(values, indices, plane, elements, ready, inner, 2);
    case 8: return scatter_sized(values, indices, plane, elements, ready, inner, 8);
    default: return scatter_sized(values, indices, plane, elements, ready, inner, 4);
    }
}

// Returns an index that is out of range, or NULL. Positions count from the start of the tensor.
static inline const int64_t *unpool_tile(const unpool_plan *plan, const char *values,
                                         const int64_t *indices, char *image, const tile *at)
{
    const poolrt_range planes = at->range[PLANES];
    const poolrt_range own = at->range[COLUMNS];
    const int64_t count = plan->windows * plan->inner;
    const int64_t position_bytes = plan->inner * plan->element_bytes;
    const int64_t end = (planes.end - 1) * plan->image + own.end;
    int64_t cleared = planes.begin * plan->image + own.begin;
    for (int64_t o = planes.begin; o < planes.end; o++) {
        const int64_t first = o * plan->image;
        for (poolrt_range left = range_of(o * count, (o + 1) * count);;) {
            const poolrt_range ready = range_of(own.begin, lesser(own.end, cleared - first));
            left.begin =
                scatter(plan, values, indices, image + first * position_bytes, left, ready);
            if (left.begin == left.end)
                break;
            const int64_t index = indices[left.begin];
            if (index < 0 || index >= plan->image)
                return &indices[left.begin];
            if (index >= own.begin && index < own.end)
                cleared =
                    clear_to(image, position_bytes, cleared,
                             lesser(first + index + 1 + CLEARED_AHEAD_BYTES / position_bytes, end));
            while (left.begin < left.end && is_anothers(plan, own, indices[left.begin]))
                left.begin++;
        }
    }
    clear_to(image, position_bytes, cleared, end);
    return NULL;
}

static inline const int64_t *unpool_tiles(const unpool_plan *plan, const char *values,
                                          const int64_t *indices, char *image, poolrt_range numbers)
{
    const int64_t *wrong = NULL;
    for (int64_t n = numbers.begin; !wrong && n < numbers.end; n++) {
        const tile at = tile_at(&plan->tiles, n);
        wrong = unpool_tile(plan, values, indices, image, &at);
    }
    return wrong;
}

#endif
