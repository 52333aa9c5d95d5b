// Small square windows on rows so short that registers hold them. Each row is loaded once, and
// joins the totals of the windows that are open at that height.
#ifndef POOLRT_NATIVE_STRIPS_H
#define POOLRT_NATIVE_STRIPS_H

#include "shifting.h"
#include "taps.h"

typedef partial strip_row[WIDEST_STRIP];

// What the rows have in common.
typedef struct strip_constants {
    settings set;
    int64_t column_index; // the step of an index along each axis
    int64_t row_index;
    // For the last vector of a row and the one before it, which may be short too.
    extent read[2];
    extent written[2];
    vector divisors[WAYS];
} strip_constants;

// The way through a plane.
typedef struct strip_walk {
    int64_t top;   // the first row of the first window
    int64_t first; // the same in bytes
    int64_t pitch;
    uint64_t plane_bytes;
    uint64_t shallow_bytes; // the same, or 0 if a row has taps in several planes
    const char *source_end;
    nest_loop down;       // from one row of windows to the next
    int64_t results;      // in a plane
    const char *divisors; // a lane for each row of windows, `divisor_step` bytes apart
    int64_t divisor_step;
    const tap_list *deeper; // along the axes before the rows
} strip_walk;

// A walk through one plane, and the constants that its body is inlined for.
typedef struct strip {
    const strip_constants *rows;
    const strip_walk *walk;
    const char *plane;
    uint64_t next; // the row to load, in bytes; unsigned, so that padding above is beyond the plane
    small_window shape;
    int inputs; // vectors in a row
    int outputs;
} strip;

INLINE void reduce_across(const strip *at, strip_row row)
{
    const int stride = at->shape.stride;
    vector padded[WIDEST_STRIP + 3 * MAX_LANE_STRIDE];
    EACH_WAY (i, (at->outputs + 2) * stride)
        padded[i] = i >= stride && i - stride < at->inputs ? row[i - stride].value : identity();
    group groups[WAYS + 2];
    EACH_WAY (g, at->outputs + 2)
        groups[g] = group_of(padded + g * stride, stride);
    EACH_WAY (g, at->outputs)
        row[g] = reduce_group(groups + g, at->shape, at->rows->column_index);
}

INLINE partial load_from_row(const strip *at, const char *row, int number)
{
    const char *source = row + number * sizeof(elements);
    const int from_end = at->inputs - 1 - number;
    const vector x =
        from_end < (at->inputs > WAYS ? 2 : 1)
            ? load_some(source, &at->rows->read[from_end], identity(), at->walk->source_end)
            : load_elements(source, NULL);
    return tagged(term_of(&at->rows->set, x), 0);
}

// An index must come from the first of equal taps, so with indices the columns are reduced first.
INLINE void load_next_row(strip *at, strip_row row)
{
    const strip_walk *walk = at->walk;
    const char *source = at->plane + (int64_t)at->next;
    const uint64_t offset = at->next;
    at->next += walk->pitch;
    if (__builtin_expect_with_probability(offset < walk->shallow_bytes, 1, 0.99)) {
        EACH_WAY (i, at->inputs)
            row[i] = load_from_row(at, source, i);
        if (INDEXED)
            reduce_across(at, row);
        return;
    }
    EACH_WAY (i, at->inputs)
        row[i] = tagged(identity(), 0);
    for (int t = 0; !INDEXED && offset < walk->plane_bytes && t < walk->deeper->count; t++) {
        const char *tap = source + walk->deeper->offsets[t] * sizeof(element);
        EACH_WAY (i, at->inputs)
            row[i] = combine(row[i], load_from_row(at, tap, i));
    }
}

// Adds the next row, which is `offset` rows into the first of the open windows.
INLINE void add_next_row(strip *at, strip_row *open, int offset)
{
    strip_row row;
    load_next_row(at, row);
    const int reached = offset / at->shape.stride + 1;
    EACH_WAY (w, reached) {
        const int into = offset - w * at->shape.stride;
        if (into % at->shape.dilation != 0)
            continue;
        EACH_WAY (i, INDEXED ? at->outputs : at->inputs) {
            const partial tap = retagged(row[i], into * at->rows->row_index);
            open[w][i] = into == 0 ? tap : combine(open[w][i], tap);
        }
    }
}

// Padding wins only where all real taps equal it, and then has tag 0; the first of those should.
INLINE partial past_padding(const strip *at, partial total, int64_t top, int number)
{
    (void)at, (void)top, (void)number;
#if INDEXED
    const small_window shape = at->shape;
    const bits lanes = {EACH_LANE(LANE_NUMBER, 0)};
    const bits left = shape.lead - (lanes + number * LANES) * shape.stride;
    const bits columns = (left + shape.dilation - 1) / shape.dilation & WHERE(left > 0);
    const int64_t above = divide_up(greater(-top, 0), shape.dilation);
    const bits first = columns * (lane_bits)(shape.dilation * at->rows->column_index) +
                       (lane_bits)(above * shape.dilation * at->rows->row_index);
    if (shape.lead > 0)
        total.tag = (bits)MAX_INT32(total.tag, first);
#endif
    return total;
}

// The windows start in row `top`, and `room` results are still to come in their plane.
INLINE void write_row(const strip *at, strip_row row, nest_point to, int64_t room, lane divisor,
                      int64_t top)
{
    const strip_constants *rows = at->rows;
    if (!INDEXED)
        reduce_across(at, row);
    const nest_loop step = {0, 0, LANES, LANES * at->shape.stride * rows->column_index};
    UNROLLED
    for (int i = 0; i < at->outputs; i++, to = advance(to, &step, 1), room -= LANES) {
        partial total = past_padding(at, row[i], top, i);
        total.value = finish(&rows->set, total.value, (vector)(rows->divisors[i] * divisor));
        const int from_end = at->outputs - 1 - i;
        if (from_end >= 2)
            store_results(&rows->set, &total, to, &step, 1, LANES);
        else
            store_some_results(&rows->set, total, to, &rows->written[from_end], room);
    }
}

INLINE void roll_down(strip *at, nest_point to)
{
    const strip_walk *walk = at->walk;
    const int stride = at->shape.stride;
    const int height = (at->shape.kernel - 1) * at->shape.dilation + 1;
    const int early = (height - 1) / stride; // turns before the first window is whole
    strip_row open[MOST_HELD_TAPS];
    EACH_WAY (w, early + 1)
        EACH_WAY (i, at->inputs)
            open[w][i] = tagged(identity(), 0);
    at->next += (height - stride - early * stride) * walk->pitch;
    const char *divisor = walk->divisors;
    const int64_t end = to.target + walk->results;
    int64_t top = walk->top;
    for (int waiting = early; to.target != end;) {
        EACH_WAY (r, stride)
            add_next_row(at, open, height - stride + r);
        strip_row whole;
        EACH_WAY (i, at->inputs) {
            whole[i] = open[0][i];
            EACH_WAY (w, early)
                open[w][i] = open[w + 1][i];
        }
        if (__builtin_expect(waiting > 0, 0)) {
            waiting--;
            continue;
        }
        write_row(at, whole, to, end - to.target, COUNTS_TAPS ? lane_at(divisor, 0) : 1, top);
        to = advance(to, &walk->down, 1);
        top += stride;
        divisor += walk->divisor_step;
    }
}

// Rows and walk are copies, which no store can be thought to change.
INLINE void roll_planes(const sweep *work, strip_constants rows, strip_walk walk,
                        small_window shape, int inputs)
{
    nest_point to = {0, 0, work->aside};
    for (int64_t left = work->loops[2].count; left > 0; left--) {
        strip at = {&rows,
                    &walk,
                    work->source + to.source * (int64_t)sizeof(element),
                    (uint64_t)walk.first,
                    shape,
                    inputs,
                    (inputs + shape.stride - 1) / shape.stride};
        roll_down(&at, to);
        to = advance(to, &work->loops[2], 1);
    }
}

INLINE void roll_shape(const roll *work, const strip_constants *rows, const strip_walk *walk,
                       int inputs)
{
    switch (work->shape) {
#define STRIP_CASE(kernel, stride, dilation, lead)                                                 \
    case ROLL_SHAPE(kernel, stride, dilation, lead):                                               \
        if (inputs <= WAYS || (stride) == 2) {                                                     \
            const small_window shape = {kernel, stride, dilation, lead};                           \
            roll_planes(&work->rows, *rows, *walk, shape, inputs);                                 \
        }                                                                                          \
        break;
        ROLL_SHAPES(STRIP_CASE)
    default: break;
    }
}

// One function for each width allots the registers better than one for all.
OUT_OF_LINE void roll_1_wide(const roll *work, const strip_constants *rows, const strip_walk *walk)
{
    roll_shape(work, rows, walk, 1);
}

OUT_OF_LINE void roll_2_wide(const roll *work, const strip_constants *rows, const strip_walk *walk)
{
    roll_shape(work, rows, walk, 2);
}

OUT_OF_LINE void roll_3_wide(const roll *work, const strip_constants *rows, const strip_walk *walk)
{
    roll_shape(work, rows, walk, 3);
}

OUT_OF_LINE void roll_4_wide(const roll *work, const strip_constants *rows, const strip_walk *walk)
{
    roll_shape(work, rows, walk, 4);
}

OUT_OF_LINE void roll_6_wide(const roll *work, const strip_constants *rows, const strip_walk *walk)
{
    roll_shape(work, rows, walk, 6);
}

OUT_OF_LINE void roll_8_wide(const roll *work, const strip_constants *rows, const strip_walk *walk)
{
    roll_shape(work, rows, walk, 8);
}

static inline extent extent_within(int64_t lanes, int64_t number)
{
    return extent_of(lesser(greater(lanes - number * LANES, 0), LANES));
}

static inline void describe_rows(const roll *work, int inputs, strip_constants *rows)
{
    rows->set = settings_of(&work->rows);
    rows->column_index = INDEXED ? work->rows.lane_aside / work->stride : 0;
    rows->row_index = INDEXED ? work->rows.along->axis.index_step : 0;
    EACH_WAY (i, 2) {
        rows->read[i] = extent_within(work->real.end, inputs - 1 - i);
        rows->written[i] = extent_within(work->rows.width, divide_up(inputs, work->stride) - 1 - i);
    }
    EACH_WAY (i, WAYS)
        rows->divisors[i] = divisors_at(&rows->set, lesser(i * LANES, work->rows.width));
}

static inline void describe_walk(const sweep *work, strip_walk *walk)
{
    static const lane one = 1;
    const slide *along = work->along;
    const nest_loop down = {along->windows.end - along->windows.begin, 0, along->target_step,
                            INDEXED ? along->axis.stride * along->axis.index_step : 0};
    walk->top = poolrt_tap_position(&along->axis, along->windows.begin, 0);
    walk->pitch = along->source_step * (int64_t)sizeof(element);
    walk->first = walk->top * walk->pitch;
    walk->plane_bytes = (uint64_t)(along->axis.image * walk->pitch);
    walk->shallow_bytes = walk->deeper->count == 1 ? walk->plane_bytes : 0;
    walk->source_end = work->source_end;
    walk->down = down;
    walk->results = down.count * down.target;
    walk->divisors = along->divisors ? along->divisors : (const char *)&one;
    walk->divisor_step = along->divisors ? LANE_BYTES : 0;
}

static void run_strips(const roll *work)
{
    // Above WAYS, bodies are compiled for even counts only.
    int inputs = (int)divide_up(work->real.end, LANES);
    inputs += inputs > WAYS && inputs % 2;
    strip_constants rows;
    strip_walk walk;
    tap_list deeper;
    list_taps(&work->rows, MAX_LISTED_TAPS, &deeper);
    walk.deeper = &deeper;
    describe_rows(work, inputs, &rows);
    describe_walk(&work->rows, &walk);
    switch (inputs) {
    case 1: roll_1_wide(work, &rows, &walk); break;
    case 2: roll_2_wide(work, &rows, &walk); break;
    case 3: roll_3_wide(work, &rows, &walk); break;
    case 4: roll_4_wide(work, &rows, &walk); break;
    case 6: roll_6_wide(work, &rows, &walk); break;
    default: roll_8_wide(work, &rows, &walk); break;
    }
}

#endif
