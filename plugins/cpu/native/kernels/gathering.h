// Col2Im as a gather: LANES positions of each phase add up their taps in registers, are woven, and
// are written once.
#ifndef POOLRT_NATIVE_GATHERING_H
#define POOLRT_NATIVE_GATHERING_H

#include "edges.h"
#include "nest.h"
#include "weaving.h"

// A window's number must fit a lane.
#if LANES >= 4 && LANE_BYTES > 1 && REDUCTION == REDUCE_COLUMNS

// The taps along the columns that give position q of some phases from window q - shift.
typedef struct shifted_taps {
    int64_t offset; // bytes from window q of the first tap, to that window of the first phase's
    int shift;
    unsigned phases; // a bit for each
} shifted_taps;

typedef struct phase_group {
    shifted_taps taps[MOST_GATHERED];
    const shifted_taps *end;
    poolrt_range safe; // the spots from which no load leaves the tensor
    int64_t ahead;     // bytes to prefetch by
} phase_group;

// `ways` spots, each LANES positions of each phase of a row. Their nest counts bytes, and positions
// aside.
typedef struct spots {
    nest_point at;
    nest_loop step;
    int ways;
    int woven; // phases
} spots;

OUT_OF_LINE void describe_phases(const gather *work, int64_t first, int woven, phase_group *out)
{
    const poolrt_axis *axis = &work->columns;
    const int64_t size = sizeof(element);
    const int64_t count = lesser(woven, axis->stride);
    poolrt_range reach = {INT64_MAX / 2, -INT64_MAX / 2};
    shifted_taps *next = out->taps;
    // From the greatest window at which any of the phases has a tap.
    int64_t shift = -((first + axis->pad_begin + count - 1) / axis->stride);
    int64_t tap = first + axis->pad_begin + shift * axis->stride;
    for (; tap < axis->kernel; tap += axis->stride, shift += axis->dilation) {
        const int64_t begin = greater(-tap, 0);
        const int64_t end = lesser(axis->kernel - tap, count);
        for (int r = 0; r < work->row_taps; r++) {
            const shifted_taps taps = {(work->row_offsets[r] + tap * work->tap_step - shift) * size,
                                       (int)shift, (1U << end) - (1U << begin)};
            *next++ = taps;
            reach.begin = lesser(reach.begin, taps.offset + begin * work->tap_step * size);
            reach.end = greater(reach.end, taps.offset + (end - 1) * work->tap_step * size);
        }
    }
    out->end = next;
    out->safe.begin = work->tensor - work->image.source - reach.begin;
    out->safe.end = work->image.source_end - work->image.source - reach.end - LANES * size + 1;
}

// An unsigned comparison, which x86 lacks below AVX-512: both sides have their sign flipped.
#define SIGN_BIT ((unsigned_lane_bits)1 << (8 * LANE_BYTES - 1))

// Phase p of way w goes to totals[w * woven + p].
INLINE void add_taps_of(const gather *work, const phase_group *group, spots next, vector *totals,
                        bool is_near_edge)
{
    const int64_t tap_bytes = work->tap_step * (int64_t)sizeof(element);
    const unsigned_bits numbers = {EACH_LANE(LANE_NUMBER, SIGN_BIT)};
    const lane_bits windows = (lane_bits)(work->columns.windows + SIGN_BIT);
    unsigned_bits positions[WAYS];
    EACH_WAY (w, next.ways)
        positions[w] = numbers + (unsigned_lane_bits)(next.at.aside + w * next.step.aside);
    EACH_WAY (i, next.ways * next.woven)
        totals[i] = splat(0);
    for (const shifted_taps *taps = group->taps; taps < group->end; taps++) {
        const char *first = work->image.source + next.at.source + taps->offset;
        bits real[WAYS];
        EACH_WAY (w, next.ways)
            real[w] = WHERE((bits)(positions[w] - (unsigned_lane_bits)taps->shift) < windows);
        UNROLLED
        for (int p = 0; p < next.woven; p++, first += tap_bytes) {
            OPAQUE(first);
            if (next.woven > 1 && !(taps->phases >> p & 1))
                continue;
            EACH_WAY (w, next.ways) {
                const char *source = first + w * next.step.source;
                if (next.woven <= WAYS)
                    __builtin_prefetch(source + group->ahead);
                const vector term = is_near_edge
                                        ? load_within(source, work->tensor, work->image.source_end)
                                        : load_elements(source, NULL);
                totals[w * next.woven + p] += from_bits(as_bits(term) & real[w]);
            }
        }
    }
}

OUT_OF_LINE void add_taps_near_edge(const gather *work, const phase_group *group, nest_point at,
                                    int woven, vector *totals)
{
    const spots one = {at, {0, 0, 0, 0}, 1, woven};
    add_taps_of(work, group, one, totals, true);
}

// `end` is where the rows end, in elements from position 0.
INLINE void gather_spots(const gather *work, const phase_group *group, spots next, char *image,
                         int64_t phases, int64_t end)
{
    vector totals[MOST_WOVEN * 2];
    if (__builtin_expect(next.at.source >= group->safe.begin &&
                             next.at.source + (next.ways - 1) * next.step.source < group->safe.end,
                         1)) {
        add_taps_of(work, group, next, totals, false);
    } else {
        vector staged[MOST_WOVEN * 2];
        EACH_WAY (w, next.ways)
            add_taps_near_edge(work, group, advance(next.at, &next.step, w), next.woven,
                               staged + w * next.woven);
        EACH_WAY (i, next.ways * next.woven)
            totals[i] = staged[i];
    }
    EACH_WAY (w, next.ways) {
        const nest_point at = advance(next.at, &next.step, w);
        store_woven(image + at.target, totals + w * next.woven, phases, end - at.aside * phases,
                    next.woven);
    }
}

// Lays out the nest of spots, and returns the loop that the ways should run along: the innermost
// that wastes few of them.
OUT_OF_LINE int lay_out_spots(const gather *work, int64_t first, int ways, nest_loop *loops)
{
    const int64_t phases = work->columns.stride;
    const nest_loop vectors = {divide_up(work->image.width - first, phases * LANES),
                               LANES * sizeof(element), LANES * (int64_t)sizeof(element) * phases,
                               LANES};
    loops[0] = scaled(work->image.loops[1], sizeof(element));
    loops[1] = scaled(work->image.loops[2], sizeof(element));
    loops[2] = vectors;
    int best = NEST_DEPTH - 1;
    int64_t least = INT64_MAX;
    for (int i = NEST_DEPTH - 1; i >= 0; i--) {
        const int64_t count = loops[i].count;
        const int64_t blocks = count < ways ? count : (count + ways - 1) / ways;
        const int64_t cost = blocks * loops[(i + 1) % 3].count * loops[(i + 2) % 3].count;
        if (cost + cost / 8 < least) {
            best = i;
            least = cost;
        }
    }
    return best;
}

// The last block of a loop overlaps the one before it or, where that is too short, itself.
INLINE void gather_phases(const gather *work, int64_t first, int64_t phases, int woven, int ways)
{
    phase_group group;
    describe_phases(work, first, woven, &group);
    nest_loop loops[NEST_DEPTH];
    int64_t blocks[NEST_DEPTH] = {1, 1, 1};
    const int along = lay_out_spots(work, first, ways, loops);
    blocks[along] = loops[along].count < ways ? 1 : ways;
    spots next = {{0, 0, 0}, scaled(loops[along], blocks[along] > 1), ways, woven};
    // Rows and planes that go in step are each fetched a whole block ahead.
    group.ahead = greater(along < 2 ? ways * loops[along].source : 0, STREAM_AHEAD_BYTES);
    const nest_point start = {work->first_position * (int64_t)sizeof(element), 0,
                              work->first_position};
    char *image = work->image.target + first * sizeof(element);
    const int64_t end = work->first_position * phases + work->image.width - first;
    for (int64_t a = 0; a < loops[0].count; a += blocks[0]) {
        const nest_point plane = advance(start, &loops[0], lesser(a, loops[0].count - blocks[0]));
        for (int64_t b = 0; b < loops[1].count; b += blocks[1]) {
            const nest_point row = advance(plane, &loops[1], lesser(b, loops[1].count - blocks[1]));
            for (int64_t c = 0; c < loops[2].count; c += blocks[2]) {
                next.at = advance(row, &loops[2], lesser(c, loops[2].count - blocks[2]));
                gather_spots(work, &group, next, image, phases, end);
            }
        }
    }
}

static void gather_rows(const gather *work)
{
    const int64_t phases = work->columns.stride;
    if (phases == 1)
        gather_phases(work, 0, 1, 1, WAYS);
    else if (phases == 2)
        gather_phases(work, 0, 2, 2, WAYS);
    else if (phases == 3)
        gather_phases(work, 0, 3, 3, 2);
    else if (phases == 4)
        gather_phases(work, 0, 4, 4, 2);
    else if (phases <= 8 && MOST_WOVEN > 8)
        gather_phases(work, 0, phases, 8, 1);
    else // The last group of phases overlaps the one before it.
        for (int64_t p = 0; p < phases; p += MOST_WOVEN)
            gather_phases(work, lesser(p, greater(phases - MOST_WOVEN, 0)), phases, MOST_WOVEN, 1);
}

#else
#define gather_rows NULL
#endif

#endif
