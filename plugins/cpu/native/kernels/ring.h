// A short window that slides by whole vectors, as with channels last. Each position's other taps
// are reduced once, into a ring that holds the positions of one window.
#ifndef POOLRT_NATIVE_RING_H
#define POOLRT_NATIVE_RING_H

#include "taps.h"

// Some rows of a sweep, and the constants that their body is inlined for.
typedef struct ring_rows {
    const settings *set;
    const tap_list *list;
    const char *source_end;
    int64_t source_step; // bytes from one row to the next
    int64_t target_step;
    int kernel;
    int stride; // of the rows
    int ways;   // rows. With several, their windows are square and share taps
} ring_rows;

// Where a position is read and a window is written, if they are.
typedef struct ring_turn {
    vector divisor;
    const char *source;
    char *target;
    char *slots[MOST_HELD_TAPS - 1]; // the window's other positions, the oldest first
    bool reads;
    bool writes;
} ring_turn;

INLINE partial read_channels(const ring_rows *rows, const char *source, const extent *some)
{
    const vector x =
        some ? load_some(source, some, identity(), rows->source_end) : load_elements(source, NULL);
    return tagged(term_of(rows->set, x), 0);
}

INLINE void reduce_position(const ring_rows *rows, const char *source, const extent *some,
                            partial *totals)
{
    if (rows->ways == 1) {
        totals[0] = read_channels(rows, source, some);
        for (int t = 1; t < rows->list->count; t++) {
            const char *tap = source + rows->list->offsets[t] * sizeof(element);
            totals[0] = combine(totals[0], read_channels(rows, tap, some));
        }
        return;
    }
    partial taps[2 * WAYS + MOST_HELD_TAPS];
    UNROLLED
    for (int i = 0; i < (rows->ways - 1) * rows->stride + rows->kernel;
         i++, source += rows->source_step) {
        OPAQUE(source);
        taps[i] = read_channels(rows, source, some);
    }
    EACH_WAY (w, rows->ways) {
        EACH_WAY (t, rows->kernel) {
            const partial tap =
                taps[w * rows->stride + sharing_order(t, w, rows->kernel, rows->stride)];
            totals[w] = t == 0 ? tap : combine(totals[w], tap);
        }
    }
}

// The vector `offset` bytes into the channels; `some` is NULL if it is whole.
INLINE void turn_ring(const ring_rows *rows, const ring_turn *turn, int64_t offset,
                      const extent *some)
{
    partial newest[WAYS];
    EACH_WAY (w, rows->ways)
        newest[w] = tagged(identity(), 0);
    if (__builtin_expect(turn->reads, 1))
        reduce_position(rows, turn->source + offset, some, newest);
    const int64_t slot = offset * rows->ways * (LANE_BYTES / (int64_t)sizeof(element));
    if (__builtin_expect(turn->writes, 1)) {
        char *target = turn->target + offset;
        UNROLLED
        for (int w = 0; w < rows->ways; w++, target += rows->target_step) {
            partial total = newest[w];
            EACH_WAY (t, rows->kernel - 1)
                total = combine(
                    total, tagged(load_lanes(turn->slots[t] + slot + w * sizeof(vector), NULL), 0));
            const vector result = finish(rows->set, total.value, turn->divisor);
            OPAQUE(target);
            if (some)
                store_some(target, result, some, 0);
            else
                store_elements(target, result, LANES);
        }
    }
    EACH_WAY (w, rows->ways)
        store_lanes(turn->slots[0] + slot + w * sizeof(vector), newest[w].value, LANES);
}

INLINE void slide_rows(const sweep *work, const ring_rows *rows, nest_point at)
{
    const slide *along = work->along;
    const int64_t size = sizeof(element);
    const int64_t whole = (work->width & -LANES) * size;
    const extent rest = extent_of(work->width % LANES);
    const int64_t slot_bytes = round_up(work->width, LANES) * LANE_BYTES * rows->ways;
    const int64_t held = (rows->kernel - 1) * along->axis.dilation;
    char *ring_end = along->scratch + held * slot_bytes;
    int64_t position = poolrt_tap_position(&along->axis, along->windows.begin, 0);
    ring_turn turn;
    turn.source = work->source + (at.source + position * along->source_step) * size;
    turn.target = work->target + at.target * size;
    EACH_WAY (t, rows->kernel - 1)
        turn.slots[t] = along->scratch + t * along->axis.dilation * slot_bytes;
    const int64_t windows = along->windows.end - along->windows.begin;
    for (int64_t window = 0, wait = held; window < windows; wait--) {
        turn.reads = (uint64_t)position++ < (uint64_t)along->axis.image;
        turn.writes = wait == 0;
        turn.divisor = splat(rows->set->divisor);
        if (COUNTS_TAPS && along->divisors && turn.writes)
            turn.divisor *= lane_at(along->divisors, window);
        for (int64_t offset = 0; offset < whole; offset += sizeof(elements))
            turn_ring(rows, &turn, offset, NULL);
        if (rest.count > 0)
            turn_ring(rows, &turn, whole, &rest);
        turn.source += along->source_step * size;
        if (turn.writes) {
            turn.target += along->target_step * size;
            wait = along->axis.stride;
            window++;
        }
        EACH_WAY (t, rows->kernel - 1)
            turn.slots[t] = turn.slots[t] + slot_bytes == ring_end ? along->scratch
                                                                   : turn.slots[t] + slot_bytes;
    }
}

INLINE void slide_rows_as(const sweep *work, const tap_list *list, nest_point at,
                          int64_t target_step, int kernel, int stride, int ways)
{
    const int64_t size = sizeof(element);
    const settings set = settings_of(work);
    const ring_rows rows = {&set,
                            list,
                            work->source_end,
                            ways > 1 ? list->offsets[1] * size : 0,
                            target_step * size,
                            kernel,
                            stride,
                            ways};
    slide_rows(work, &rows, at);
}

OUT_OF_LINE void slide_some_rows(const sweep *work, const tap_list *list, nest_point at,
                                 int64_t target_step, int ways)
{
#define RING_CASE(kernel)                                                                          \
    case kernel:                                                                                   \
        if (ways == 1)                                                                             \
            slide_rows_as(work, list, at, target_step, kernel, 1, 1);                              \
        else if (work->along->axis.stride == 1)                                                    \
            slide_rows_as(work, list, at, target_step, kernel, 1, WAYS);                           \
        else                                                                                       \
            slide_rows_as(work, list, at, target_step, kernel, 2, WAYS);                           \
        break;
    switch (work->along->axis.kernel) {
        RING_CASE(2)
        RING_CASE(3)
        RING_CASE(4)
        RING_CASE(MOST_HELD_TAPS)
    default: break;
    }
}

// Rows share taps with those a dilation away. The last few overlap those before them, or go alone.
static void run_ring(const sweep *work)
{
    tap_list list;
    list_taps(work, MAX_LISTED_TAPS, &list);
    const nest_loop rows = work->loops[2];
    const poolrt_axis *axis = &work->along->axis;
    const bool is_square = work->tap_axes == 1 && list.count == axis->kernel && rows.source > 0 &&
                           list.offsets[1] * axis->stride % rows.source == 0;
    const int64_t phases = is_square ? list.offsets[1] * axis->stride / rows.source : 1;
    const nest_loop step = scaled(rows, phases);
    for (int64_t a = 0; a < work->loops[0].count; a++) {
        for (int64_t b = 0; b < work->loops[1].count; b++) {
            for (int64_t phase = 0; phase < lesser(phases, rows.count); phase++) {
                const nest_point first = advance(nest_start(work->loops, a, b, 0), &rows, phase);
                const int64_t count = divide_up(rows.count - phase, phases);
                for (int64_t r = 0, ways = 0; r < count; r += ways) {
                    ways = is_square && count >= WAYS && count - r > WAYS / 2 ? WAYS : 1;
                    slide_some_rows(work, &list, advance(first, &step, lesser(r, count - ways)),
                                    step.target, (int)ways);
                }
            }
        }
    }
}

#endif
