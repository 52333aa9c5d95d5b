// Cutting an op's results into tiles: the units of cache use, and of work for a thread.
#ifndef POOLRT_NATIVE_GRID_H
#define POOLRT_NATIVE_GRID_H

#include "../instance.h"

#include <string.h>

// A tile has a range of planes, of rows and of columns (the last two axes) and of channels
// (`inner`), and one position on each axis before the rows.
enum {
    PLANES = 0,
    LEADING = 1,
    ROWS = POOLRT_MAX_AXES - 1,
    COLUMNS,
    CHANNELS,
    GRID_DIMENSIONS,
};

typedef struct grid_dimension {
    int64_t size;
    int64_t granule; // cuts fall on its multiples
    int64_t pieces;
    int64_t granules; // in each piece; the first `longer` pieces have one more
    int64_t longer;
} grid_dimension;

typedef struct grid {
    grid_dimension dimensions[GRID_DIMENSIONS];
    int first_axis; // the dimension of the op's first axis, or ROWS if it has only one
} grid;

typedef struct tile {
    int64_t piece[GRID_DIMENSIONS];
    poolrt_range range[GRID_DIMENSIONS];
} tile;

// What a plan is made for.
typedef struct machine {
    const instance *kernels;
    int64_t l1_bytes;
    int64_t l2_bytes;
    int64_t threads;
    const instance *movers; // of a pool's elements and of its indices, or NULL
    const instance *index_movers;
} machine;

static inline int64_t range_size(poolrt_range range)
{
    return range.end - range.begin;
}

static inline poolrt_range range_of(int64_t begin, int64_t end)
{
    const poolrt_range range = {begin, greater(begin, end)};
    return range;
}

static inline poolrt_range intersect(poolrt_range a, poolrt_range b)
{
    return range_of(lesser(greater(a.begin, b.begin), a.end), lesser(a.end, b.end));
}

static inline nest_loop loop_of(int64_t count, int64_t source, int64_t target, int64_t aside)
{
    const nest_loop loop = {count, source, target, aside};
    return loop;
}

// The op's axes by grid dimension; those that it lacks have one position.
static inline void spread_axes(const poolrt_op *op, poolrt_axis *axes)
{
    const poolrt_axis absent = {1, 1, 1, 1, 1, 0, 0, 0};
    for (int d = LEADING; d <= COLUMNS; d++) {
        const int64_t a = d - CHANNELS + op->axis_count;
        axes[d] = a < 0 ? absent : op->axes[a];
        // Steps that are never taken could overflow when they are scaled.
        if (axes[d].windows == 1)
            axes[d].stride = 1;
        if (axes[d].kernel == 1)
            axes[d].dilation = 1;
    }
}

static inline int64_t kernel_extent(const poolrt_axis *axis)
{
    return (axis->kernel - 1) * axis->dilation + 1;
}

static inline void cut_into(grid_dimension *dimension, int64_t pieces)
{
    const int64_t granules = divide_up(dimension->size, dimension->granule);
    dimension->pieces = lesser(pieces, granules);
    dimension->granules = granules / dimension->pieces;
    dimension->longer = granules % dimension->pieces;
}

// Cuts `size` evenly into pieces of at most about `longest`.
static inline grid_dimension cut(int64_t size, int64_t longest, int64_t granule)
{
    grid_dimension dimension = {size, granule, 1, 1, 0};
    cut_into(&dimension, divide_up(size, round_up(greater(longest, 1), granule)));
    return dimension;
}

static inline poolrt_range piece_range(const grid_dimension *dimension, int64_t piece)
{
    const int64_t begin = piece * dimension->granules + lesser(piece, dimension->longer);
    const int64_t end = begin + dimension->granules + (piece < dimension->longer);
    return range_of(begin * dimension->granule, lesser(end * dimension->granule, dimension->size));
}

static inline int64_t longest_piece(const grid *tiles, int d)
{
    return greater(range_size(piece_range(&tiles->dimensions[d], 0)), 1);
}

static inline int64_t tile_count(const grid *tiles)
{
    int64_t count = 1;
    for (int d = 0; d < GRID_DIMENSIONS; d++)
        count *= tiles->dimensions[d].pieces;
    return count;
}

// Cuts finer until the threads get equal shares, or shares of so many tiles that one is nothing.
static inline void balance(grid *tiles, int64_t threads)
{
    for (int d = 0; d < GRID_DIMENSIONS; d++) {
        grid_dimension *dimension = &tiles->dimensions[d];
        const int64_t finest = divide_up(dimension->size, dimension->granule);
        for (;;) {
            const int64_t count = tile_count(tiles);
            const int64_t pieces = dimension->pieces;
            const bool is_even = dimension->longer == 0 || dimension->granules >= 8;
            if (count >= 16 * threads || (count % threads == 0 && (is_even || threads == 1)))
                return;
            if (pieces == finest)
                break;
            cut_into(dimension, pieces + 1);
        }
    }
}

static inline tile tile_at(const grid *tiles, int64_t number)
{
    tile result;
    for (int d = GRID_DIMENSIONS - 1; d >= 0; d--) {
        const grid_dimension *dimension = &tiles->dimensions[d];
        result.piece[d] = number ? number % dimension->pieces : 0;
        result.range[d] = piece_range(dimension, result.piece[d]);
        number = number ? number / dimension->pieces : 0;
    }
    return result;
}

static inline void next_tile(const grid *tiles, tile *at)
{
    for (int d = GRID_DIMENSIONS - 1; d >= 0; d--) {
        const grid_dimension *dimension = &tiles->dimensions[d];
        if (dimension->pieces == 1)
            continue;
        at->piece[d] = at->piece[d] + 1 < dimension->pieces ? at->piece[d] + 1 : 0;
        at->range[d] = piece_range(dimension, at->piece[d]);
        if (at->piece[d] != 0)
            return;
    }
}

// Makes a nest's innermost loop as long as it can be, and joins rows that follow each other.
static inline void tighten(nest_loop *loops, int64_t *width, nest_loop per_lane)
{
    int kept = NEST_DEPTH;
    for (int i = NEST_DEPTH - 1; i >= 0; i--) {
        const nest_loop loop = loops[i];
        nest_loop *inner = kept < NEST_DEPTH ? &loops[kept] : &per_lane;
        int64_t *count = kept < NEST_DEPTH ? &inner->count : width;
        if (loop.count == 1)
            continue;
        if (loop.source == *count * inner->source && loop.target == *count * inner->target &&
            loop.aside == *count * inner->aside)
            *count *= loop.count;
        else
            loops[--kept] = loop;
    }
    while (kept > 0)
        loops[--kept] = loop_of(1, 0, 0, 0);
}

// The same, where the rows must stay as they are.
static inline void tighten_loops(nest_loop *loops)
{
    int64_t unjoinable = 1;
    tighten(loops, &unjoinable, loop_of(1, -1, -1, -1));
}

#endif
