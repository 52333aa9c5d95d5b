#include "graph/copy.h"

#include <stdlib.h>
#include <string.h>

// Each kernel is written once, and compiled per element size by inlining.
#define KERNEL static inline __attribute__((always_inline)) void

enum {
    VECTOR_BYTES = 16,
    TILE = 64,     // elements along each side of a transposed tile, which stays in the L1 cache
    SHORT_ROW = 8, // rows below this many elements cost less as columns
};

static int64_t min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

// Inserts an axis so that the destination is written in order.
static void insert_axis(struct copy *copy, struct copy_axis axis)
{
    int a = copy->rank++;
    for (; a > 0 && llabs(copy->axes[a - 1].to) < llabs(axis.to); a--)
        copy->axes[a] = copy->axes[a - 1];
    copy->axes[a] = axis;
}

static void merge_axes(struct copy *copy)
{
    int kept = 0;
    for (int a = 0; a < copy->rank; a++) {
        struct copy_axis axis = copy->axes[a];
        if (kept && copy->axes[kept - 1].from == axis.from * axis.count &&
            copy->axes[kept - 1].to == axis.to * axis.count)
            axis.count *= copy->axes[--kept].count;
        copy->axes[kept++] = axis;
    }
    copy->rank = kept;
}

// The last axis is the destination's closest. Where the source's is another, it comes next to last.
static void pair_closest_axes(struct copy *copy)
{
    int closest = copy->rank - 1;
    for (int a = closest - 1; a >= 0; a--)
        if (copy->axes[a].from && llabs(copy->axes[a].from) < llabs(copy->axes[closest].from))
            closest = a;
    const struct copy_axis axis = copy->axes[closest];
    for (int a = closest; a < copy->rank - 2; a++) {
        copy->axes[a] = copy->axes[a + 1];
        copy->axes[a + 1] = axis;
    }
}

struct copy copy_between(const struct view *from, const struct view *to)
{
    const int64_t size = (int64_t)poolrt_dtype_size(to->dtype);
    struct copy copy = {.element_bytes = (int32_t)size, .bytes = (int64_t)view_bytes(to)};
    for (int a = 0; a < to->rank; a++)
        if (to->shape[a] > 1)
            insert_axis(&copy, (struct copy_axis){to->shape[a], from->strides[a] * size,
                                                  to->strides[a] * size});
    merge_axes(&copy);
    while (copy.rank < 2)
        insert_axis(&copy, (struct copy_axis){1, 0, MAX_TENSOR_BYTES});
    pair_closest_axes(&copy);
    return copy;
}

KERNEL copy_elements(const char *restrict from, char *restrict to, struct copy_axis axis,
                     size_t size)
{
    for (int64_t i = 0; i < axis.count; i++)
        memcpy(to + i * axis.to, from + i * axis.from, size);
}

// The common strides are spelled out as constants, so that their loops are vectorised.
KERNEL copy_row(const char *from, char *to, struct copy_axis row, size_t size)
{
    const int64_t unit = (int64_t)size;
    if (row.to == unit && row.from == unit)
        memcpy(to, from, (size_t)row.count * size);
    else if (row.to == unit && row.from == 0)
        copy_elements(from, to, (struct copy_axis){row.count, 0, unit}, size);
    else if (row.to == unit && row.from == -unit)
        copy_elements(from, to, (struct copy_axis){row.count, -unit, unit}, size);
    else if (row.to == unit && row.from == 2 * unit)
        copy_elements(from, to, (struct copy_axis){row.count, 2 * unit, unit}, size);
    else
        copy_elements(from, to, row, size);
}

KERNEL copy_rows(const char *from, char *to, struct copy_axis rows, struct copy_axis row,
                 size_t size)
{
    if (row.count < SHORT_ROW && rows.count > row.count) {
        const struct copy_axis longer = rows;
        rows = row;
        row = longer;
    }
    for (int64_t r = 0; r < rows.count; r++)
        copy_row(from + r * rows.from, to + r * rows.to, row, size);
}

typedef uint8_t vector __attribute__((vector_size(VECTOR_BYTES)));

// Elements of `a` and `b` in turn, from byte `first` on. Compilers make one shuffle of the list.
KERNEL interleave(vector a, vector b, size_t first, size_t size, vector *out)
{
#define BYTE(i) ((i) / size % 2 ? b : a)[first + (i) / size / 2 * size + (i) % size]
#define FOUR(i) BYTE(i), BYTE((i) + 1), BYTE((i) + 2), BYTE((i) + 3)
    *out = (vector){FOUR(0), FOUR(4), FOUR(8), FOUR(12)};
}

// Transposes n x n elements, n filling a vector, by interleaving the two halves log2(n) times.
KERNEL transpose_square(const char *from, int64_t from_stride, char *to, int64_t to_stride,
                        size_t size)
{
    const int n = (int)(VECTOR_BYTES / size);
    vector rows[VECTOR_BYTES];
    vector mixed[VECTOR_BYTES];
    for (int i = 0; i < n; i++)
        memcpy(&rows[i], from + i * from_stride, VECTOR_BYTES);
    for (int round = 1; round < n; round *= 2) {
        for (int i = 0; i < n / 2; i++) {
            interleave(rows[i], rows[n / 2 + i], 0, size, &mixed[2 * i]);
            interleave(rows[i], rows[n / 2 + i], VECTOR_BYTES / 2, size, &mixed[2 * i + 1]);
        }
        for (int i = 0; i < n; i++)
            rows[i] = mixed[i];
    }
    for (int i = 0; i < n; i++)
        memcpy(to + i * to_stride, &rows[i], VECTOR_BYTES);
}

KERNEL copy_tile(const char *from, char *to, struct copy_axis rows, struct copy_axis row,
                 size_t size)
{
    const int64_t unit = (int64_t)size;
    const int64_t n = VECTOR_BYTES / unit;
    if (rows.from != unit || row.to != unit || rows.count < n || row.count < n) {
        copy_rows(from, to, rows, row, size);
        return;
    }
    // The last square of a side overlaps the one before.
    for (int64_t r = 0; r < rows.count; r += n) {
        for (int64_t c = 0; c < row.count; c += n) {
            const int64_t y = min(r, rows.count - n);
            const int64_t x = min(c, row.count - n);
            transpose_square(from + y * unit + x * row.from, row.from, to + y * rows.to + x * unit,
                             rows.to, size);
        }
    }
}

KERNEL copy_plane(const char *from, char *to, struct copy_axis rows, struct copy_axis row,
                  size_t size)
{
    const bool transposes = rows.from && llabs(rows.from) < llabs(row.from);
    const int64_t width = transposes ? TILE * TILE / min(TILE, rows.count) : row.count;
    for (int64_t r = 0; r < rows.count; r += TILE)
        for (int64_t c = 0; c < row.count; c += width)
            copy_tile(from + r * rows.from + c * row.from, to + r * rows.to + c * row.to,
                      (struct copy_axis){min(TILE, rows.count - r), rows.from, rows.to},
                      (struct copy_axis){min(width, row.count - c), row.from, row.to}, size);
}

static void copy_from_axis(const struct copy *copy, int a, const char *from, char *to)
{
    const struct copy_axis *axis = &copy->axes[a];
    if (a < copy->rank - 2) {
        for (int64_t i = 0; i < axis->count; i++)
            copy_from_axis(copy, a + 1, from + i * axis->from, to + i * axis->to);
        return;
    }
    switch (copy->element_bytes) {
    case 1: copy_plane(from, to, axis[0], axis[1], 1); break;
    case 2: copy_plane(from, to, axis[0], axis[1], 2); break;
    case 4: copy_plane(from, to, axis[0], axis[1], 4); break;
    default: copy_plane(from, to, axis[0], axis[1], 8); break;
    }
}

void copy_run(const struct copy *copy, const void *from, void *to, uint32_t part, uint32_t parts)
{
    // Shares are cut from the outermost axis that is long enough to divide fairly.
    struct copy share = *copy;
    struct copy_axis *axis = share.axes;
    while (axis < share.axes + share.rank - 1 && axis->count < 4 * (int64_t)parts)
        axis++;
    const int64_t begin = axis->count * part / parts;
    axis->count = axis->count * (part + 1) / parts - begin;
    if (axis->count)
        copy_from_axis(&share, 0, (const char *)from + begin * axis->from,
                       (char *)to + begin * axis->to);
}

void copy_to_dense(const struct view *view, const void *from, void *to)
{
    if (!view_elements(view))
        return;
    struct view dense = *view;
    view_set_dense_strides(&dense);
    const struct copy copy = copy_between(view, &dense);
    copy_run(&copy, from, to, 0, 1);
}
