// Sweeps whose taps a list can hold, cut into blocks of vectors.
#ifndef POOLRT_NATIVE_SHORT_WINDOWS_H
#define POOLRT_NATIVE_SHORT_WINDOWS_H

#include "blocks.h"

// The constants that a sweep is inlined for.
typedef struct variant {
    bool from_input;
    int ways;
    int stride;
    bool slides;
} variant;

INLINE void run_block(const block *vectors, const slide *along, variant fixed)
{
    (void)along, (void)fixed;
#if !INDEXED
    if (fixed.slides) {
        slide_block(vectors, along);
        return;
    }
#endif
    sweep_block(vectors);
}

// With more, there is enough work on each vector to wait behind.
enum { MOST_PREFETCHED_TAPS = 9 };

INLINE void prefetch_block(const block *vectors, int64_t ahead, int stride)
{
    const int64_t size = sizeof(element);
    for (int t = 0; t < vectors->list->count; t++)
        EACH_WAY (w, vectors->ways)
            prefetch(
                vectors->source + ahead +
                    (vectors->at.source + vectors->list->offsets[t] + w * vectors->step.source) *
                        size,
                stride * size * LANES);
}

// The same results, for the last few vectors of a tensor, whose loads would cross its end.
OUT_OF_LINE void run_block_near_end(const sweep *work, const tap_list *list, nest_point at,
                                    nest_loop step, int ways, int64_t count)
{
    const settings set = settings_of(work);
    block one = {
        &set, list, work->source, {work->from_input, true, (int)work->stride, work->source_end}, at,
        step, 1,    count};
    for (int w = 0; w < ways; w++, one.at = advance(one.at, &step, 1)) {
        const variant any = {work->from_input, 1, (int)work->stride, work->along != NULL};
        run_block(&one, work->along, any);
    }
}

// A loop that blocks take `block` turns of at a time. The last block overlaps the one before it.
typedef struct blocked_loop {
    nest_loop loop;
    int64_t block;
} blocked_loop;

typedef struct blocking {
    blocked_loop outer;
    blocked_loop inner;
    nest_loop step; // from one vector of a block to the next
    int64_t count;  // results in each
    int64_t ahead;  // bytes to prefetch by, or 0
} blocking;

// Blocks run along a row that has room for them, and else down the rows.
OUT_OF_LINE void choose_blocking(const sweep *work, int ways, blocking *out)
{
    const int64_t width = work->width;
    const int64_t gaps = ways - 1;
    blocked_loop rows = {work->loops[2], 1};
    blocked_loop lanes = {{width, work->stride, 1, work->lane_aside}, lesser(width, LANES)};
    const bool down =
        rows.loop.count >= ways && width <= (2 * ways - 1) * LANES && width % (ways * LANES) != 0;
    // Where one block can take a whole row, its vectors are trimmed so as to end with it.
    if (!down && width > LANES && width <= ways * (LANES - gaps))
        lanes.block -= (gaps - (width - LANES) % gaps) % gaps;
    const int64_t spacing = down ? 0 : lesser((width - lanes.block) / gaps, lanes.block);
    out->count = lanes.block;
    out->step = down ? rows.loop : scaled(lanes.loop, spacing);
    lanes.block += gaps * spacing;
    rows.block = down ? ways : 1;
    const bool rows_inside = lanes.block == width || (down && !work->from_input);
    out->outer = rows_inside ? lanes : rows;
    out->inner = rows_inside ? rows : lanes;
    const bool scatters = INDEXED || work->from_memory || work->stride > 1 ||
                          (down && rows.loop.source > 4 * WAYS * LANES);
    out->ahead = work->ahead && !work->along && scatters
                     ? distance_ahead(rows.block * rows.loop.source * (int64_t)sizeof(element))
                     : 0;
}

INLINE void run_blocks(const sweep *work, block *next, const slide *along,
                       const blocked_loop *turns, int64_t last_safe, int64_t ahead, variant fixed)
{
    for (int64_t left = turns->loop.count; left > 0; left -= turns->block) {
        if (left < turns->block)
            next->at = advance(next->at, &turns->loop, left - turns->block);
        if (ahead)
            prefetch_block(next, ahead, fixed.stride);
        if (__builtin_expect(next->at.source > last_safe, 0))
            run_block_near_end(work, next->list, next->at, next->step, fixed.ways, next->count);
        else
            run_block(next, along, fixed);
        next->at = advance(next->at, &turns->loop, turns->block);
    }
}

INLINE void sweep_listed(const sweep *work, const tap_list *list, variant fixed)
{
    static const slide no_slide = {{1, 1, 1, 1, 1, 0, 0, 0}, {0, 1}, 0, 0, NULL, NULL};
    const slide along = fixed.slides ? *work->along : no_slide;
    const settings set = settings_of(work);
    blocking chosen;
    choose_blocking(work, fixed.ways, &chosen);
    const int64_t ahead = list->count <= MOST_PREFETCHED_TAPS ? chosen.ahead : 0;
    const blocked_loop outer = chosen.outer;
    const blocked_loop inner = chosen.inner;
    block next = {
        &set,      list,        work->source, {fixed.from_input, false, fixed.stride, NULL},
        {0, 0, 0}, chosen.step, fixed.ways,   chosen.count};
    const int64_t reach = list->reach + (int64_t)fixed.stride * LANES +
                          (fixed.ways - 1) * next.step.source +
                          (along.axis.image - 1) * along.source_step;
    const int64_t last_safe = (work->source_end - work->source) / source_bytes(next.how) - reach;
    for (int64_t a = 0; a < work->loops[0].count; a++) {
        for (int64_t b = 0; b < work->loops[1].count; b++) {
            for (int64_t c = 0; c < outer.loop.count; c += outer.block) {
                next.at = advance(nest_start(work->loops, a, b, work->aside), &outer.loop,
                                  lesser(c, outer.loop.count - outer.block));
                run_blocks(work, &next, &along, &inner, last_safe, ahead, fixed);
            }
        }
    }
}

INLINE void sweep_as(const sweep *work, const tap_list *list, bool from_input, int ways, int stride,
                     bool slides)
{
    const variant fixed = {from_input, ways, stride, slides};
    sweep_listed(work, list, fixed);
}

INLINE void sweep_from(const sweep *work, const tap_list *list, bool from_input)
{
    const slide *along = INDEXED ? NULL : work->along;
    const int ways = HAS_FAST_PATHS || INDEXED ? WAYS : 2;
    if (along)
        sweep_as(work, list, from_input, ways, 1, true);
    else if (LANES == 1 || work->stride == 1)
        sweep_as(work, list, from_input, ways, 1, false);
    else if (work->stride == 2)
        sweep_as(work, list, from_input, ways, 2, false);
    else if (work->stride == 3)
        sweep_as(work, list, from_input, 2, 3, false);
    else
        sweep_as(work, list, from_input, 2, 4, false);
}

static inline void sweep_empty_windows(const sweep *work)
{
    const settings set = settings_of(work);
    const nest_loop rows = work->loops[2];
    const nest_loop lanes = {work->width, 0, 1, work->lane_aside};
    for (int64_t a = 0; a < work->loops[0].count; a++) {
        for (int64_t b = 0; b < work->loops[1].count; b++) {
            const nest_point start = nest_start(work->loops, a, b, work->aside);
            for (int64_t j = 0; j < lanes.count; j += LANES) {
                nest_point at = advance(start, &lanes, j);
                for (int64_t r = 0; r < rows.count; r++, at = advance(at, &rows, 1)) {
                    partial nothing = tagged(identity(), 0);
                    write_results(&set, &nothing, at, &rows, 1, lesser(lanes.count - j, LANES));
                }
            }
        }
    }
}

static inline void sweep_short_windows(const sweep *work, const tap_list *list)
{
    if (list->count == 0)
        sweep_empty_windows(work);
    else if (READS_DIFFER && !HAS_FAST_PATHS)
        sweep_from(work, list, work->from_input);
    else if (READS_DIFFER && !work->from_input)
        sweep_from(work, list, false);
    else
        sweep_from(work, list, true);
}

#endif
