// Sweeps of any number of taps. A batch of vectors goes through the taps together, so that memory
// is read in order, and long runs go in parts, so that sums stay accurate.
#ifndef POOLRT_NATIVE_LONG_WINDOWS_H
#define POOLRT_NATIVE_LONG_WINDOWS_H

#include "reduction.h"

enum {
    BATCH = 48,
    HALF_THE_REGISTERS = sizeof(vector) == WIDEST_VECTOR ? 16 : 8,
    MOST_CHAINS = HAS_FAST_PATHS ? HALF_THE_REGISTERS : (int)WAYS,
};

// `count` vectors, `step` elements apart, and the taps that they share.
typedef struct batch {
    settings set;
    reader how;
    int count;
    int64_t step;
    int64_t longest_leaf;
    int tap_axes;
    tap_run taps[POOLRT_MAX_AXES];
    int64_t last_lanes; // how many are real in the last tap along the last axis
    bool streams;       // that axis is long and contiguous, and its order is free
} batch;

// A piece of the window: a run along one tap axis, and all of the axes after it.
typedef struct piece {
    const char *source;
    int64_t tag;
    tap_run run;
    int axis;
    bool is_first; // of the window
    bool is_last;  // along its axis
} piece;

// Reduces a piece of the last tap axis for `ways` vectors, `step` bytes apart.
INLINE void reduce_chains(const batch *work, piece part, int64_t step, reader how, int ways,
                          partial *chains)
{
    const bool masked = part.is_last && work->last_lanes < LANES;
    EACH_WAY (c, ways)
        chains[c] = tagged(identity(), part.tag);
    for (int64_t left = part.run.count - masked; left > 0; left--) {
        const char *tap = part.source;
        EACH_WAY (c, ways) {
            chains[c] = combine(chains[c], read_tap(&work->set, tap, how, part.tag));
            tap += step;
            OPAQUE(tap);
        }
        part.source += part.run.source * source_bytes(how);
        part.tag += part.run.index;
    }
    if (!masked)
        return;
    const bits real = first_lanes(work->last_lanes);
    EACH_WAY (c, ways) {
        const vector tap = read_tap(&work->set, part.source, how, 0).value;
        chains[c] = combine(chains[c], tagged(keep_lanes(real, tap), part.tag));
        part.source += step;
        OPAQUE(part.source);
    }
}

// One vector's piece, read from start to end with its taps dealt to several chains.
INLINE partial reduce_stream(const batch *work, piece part, reader how)
{
    const int64_t step = LANES * source_bytes(how);
    piece dealt = part;
    dealt.run.count = (part.run.count - 1) / WAYS;
    dealt.run.source *= WAYS;
    dealt.is_last = false;
    partial chains[WAYS];
    reduce_chains(work, dealt, step, how, WAYS, chains);
    part.source += dealt.run.count * WAYS * step;
    part.run.count -= dealt.run.count * WAYS;
    partial total;
    reduce_chains(work, part, 0, how, 1, &total);
    EACH_WAY (c, WAYS)
        total = combine(total, chains[c]);
    return total;
}

// Adds a piece to some of the totals, `ways` at a time, and returns how far it came.
INLINE int add_chains(const batch *work, piece part, partial *totals, int first, int end,
                      reader how, int ways)
{
    const int64_t step = work->step * source_bytes(how);
    for (part.source += first * step; first + ways <= end;
         first += ways, part.source += ways * step) {
        partial chains[MOST_CHAINS];
        if (!INDEXED && ways == 1 && work->streams)
            chains[0] = reduce_stream(work, part, how);
        else
            reduce_chains(work, part, step, how, ways, chains);
        if (!part.is_first)
            EACH_WAY (c, ways)
                chains[c] = combine(totals[first + c], chains[c]);
        EACH_WAY (c, ways)
            totals[first + c] = chains[c];
    }
    return first;
}

// Adds a short run along the last tap axis to the totals.
OUT_OF_LINE void reduce_leaf(const batch *work, const piece *part, partial *totals)
{
    const reader input = {true, false, 1, NULL};
    const reader any = {work->how.from_input, true, work->how.stride, work->how.end};
    const int64_t reach = (part->run.count - 1) * part->run.source + LANES;
    int quick = any.stride == 1 && (any.from_input || !READS_DIFFER) ? work->count : 0;
    while (any.end && quick > 0 &&
           ((quick - 1) * work->step + reach) * source_bytes(input) > any.end - part->source)
        quick--;
    int done = 0;
    // The more of a row the registers hold, the more memory is read in order.
    UNROLLED
    for (int ways = MOST_CHAINS; ways >= WAYS; ways /= 2)
        done = add_chains(work, *part, totals, done, work->streams ? 0 : quick, input, ways);
    add_chains(work, *part, totals, done, quick, input, 1);
    add_chains(work, *part, totals, quick, work->count, any, 1);
}

static void reduce_piece(const batch *work, const piece *part, partial *totals);

// Reduces a piece by itself before adding it to the totals: that keeps a sum's error logarithmic.
OUT_OF_LINE void reduce_apart(const batch *work, piece part, partial *totals)
{
    partial own[LANES > BATCH ? LANES : BATCH];
    part.is_first = true;
    reduce_piece(work, &part, own);
    for (int i = 0; i < work->count; i++)
        totals[i] = combine(totals[i], own[i]);
}

static inline bool is_leaf(const batch *work, const piece *part)
{
    return part->axis == work->tap_axes - 1 && part->run.count <= work->longest_leaf;
}

// Adds a piece to the totals as a single term.
static inline void add_piece(const batch *work, const piece *part, partial *totals)
{
    if (is_leaf(work, part))
        reduce_leaf(work, part, totals);
    else if (part->is_first)
        reduce_piece(work, part, totals);
    else
        reduce_apart(work, *part, totals);
}

static void reduce_piece(const batch *work, const piece *part, partial *totals)
{
    enum { MOST_TERMS = 8 };
    const bool on_last_axis = part->axis == work->tap_axes - 1;
    const int64_t count = part->run.count;
    const int64_t share = divide_up(count, MOST_TERMS);
    const int64_t each = on_last_axis ? round_up(share, work->longest_leaf) : share;
    for (int64_t t = 0; t < count; t += each) {
        piece next = *part;
        next.source += t * part->run.source * source_bytes(work->how);
        next.tag += t * part->run.index;
        next.run.count = lesser(each, count - t);
        next.is_first = part->is_first && t == 0;
        next.is_last = part->is_last && t + each >= count;
        if (!on_last_axis && next.run.count == 1) {
            next.run = work->taps[++next.axis];
            next.is_last = true;
        }
        add_piece(work, &next, totals);
    }
}

INLINE batch batch_of(const sweep *work)
{
    batch result;
    result.set = settings_of(work);
    result.how.from_input = work->from_input;
    result.how.is_slow = true;
    result.how.stride = (int)work->stride;
    result.tap_axes = work->tap_axes;
    for (int a = 0; a < work->tap_axes; a++)
        result.taps[a] = work->taps[a];
    result.step = LANES * work->stride;
    result.longest_leaf = FEW_TAPS;
    result.last_lanes = LANES;
    result.streams = false;
    return result;
}

// Aims a batch at `count` vectors from element `from` on, and returns their whole window.
INLINE piece aim_batch(const sweep *work, batch *vectors, int64_t from, int64_t count)
{
    const int64_t size = source_bytes(vectors->how);
    int64_t reach = from + (count - 1) * vectors->step + LANES * work->stride;
    for (int a = 0; a < vectors->tap_axes; a++)
        reach += (vectors->taps[a].count - 1) * vectors->taps[a].source;
    vectors->count = (int)count;
    vectors->how.end = reach * size > work->source_end - work->source ? work->source_end : NULL;
    const piece whole = {work->source + from * size, 0, vectors->taps[0], 0, true, true};
    return whole;
}

static inline void sweep_long_row(const sweep *work, batch *vectors, nest_point row)
{
    const nest_loop lanes = {work->width, work->stride, 1, work->lane_aside};
    const int64_t batch_lanes = (int64_t)BATCH * LANES;
    for (int64_t first = 0; first < lanes.count; first += batch_lanes) {
        const int64_t width = lesser(batch_lanes, lanes.count - first);
        const piece whole =
            aim_batch(work, vectors, advance(row, &lanes, first).source, divide_up(width, LANES));
        partial totals[BATCH];
        add_piece(vectors, &whole, totals);
        for (int64_t j = 0; j < width; j += LANES)
            write_results(&vectors->set, &totals[j / LANES], advance(row, &lanes, first + j),
                          &lanes, 1, lesser(width - j, LANES));
    }
}

static inline void sweep_long_windows(const sweep *work)
{
    batch vectors = batch_of(work);
    for (int64_t a = 0; a < work->loops[0].count; a++) {
        for (int64_t b = 0; b < work->loops[1].count; b++) {
            const nest_point start = nest_start(work->loops, a, b, work->aside);
            for (int64_t c = 0; c < work->loops[2].count; c++)
                sweep_long_row(work, &vectors, advance(start, &work->loops[2], c));
        }
    }
}

#endif
