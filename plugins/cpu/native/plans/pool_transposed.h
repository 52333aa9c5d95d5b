// Small planes leave most lanes of a vector idle. So a group of them is transposed into scratch
// memory, pooled there with the planes as its channels, and transposed back.
#ifndef POOLRT_NATIVE_POOL_TRANSPOSED_H
#define POOLRT_NATIVE_POOL_TRANSPOSED_H

#include "pool.h"

typedef struct transposition {
    const instance *movers; // NULL if the pool is not transposed
    const instance *index_movers;
    int64_t planes;
    int64_t groups; // the planes that are left over go with the last, as a group that overlaps it
    int64_t output_at; // in scratch memory, after the pool's own and the input
    int64_t indices_at;
    int64_t scratch_bytes;
} transposition;

// Of the input and the results together.
static inline int64_t plane_bytes(const pool_plan *plan)
{
    const int64_t index_bytes = plan->op.flags & POOLRT_WITH_INDICES ? sizeof(int64_t) : 0;
    return plan->image_steps[PLANES] * plan->element_bytes +
           plan->pooled_steps[PLANES] * (plan->element_bytes + index_bytes);
}

// Sweeps are at their best on WAYS vectors of channels, even if those outgrow the nearest cache.
static inline int64_t best_group(const pool_plan *plan, const machine *cpu)
{
    const int64_t lanes = plan->kernels->lanes;
    const int64_t vector_bytes = lanes * plane_bytes(plan);
    const int64_t vectors = greater(cpu->l1_bytes / vector_bytes,
                                    lesser(greater(cpu->l2_bytes / 4 / vector_bytes, 1), WAYS));
    const int64_t groups = divide_up(plan->op.outer, vectors * lanes);
    return lesser(round_up(divide_up(plan->op.outer, groups), lanes), plan->op.outer);
}

// Turns a pool's plan into that of one group.
static inline void plan_transposed(transposition *out, pool_plan *plan, const machine *cpu)
{
    const int64_t lanes = plan->kernels->lanes;
    const int64_t input = plan->image_steps[PLANES] * plan->element_bytes;
    const int64_t output = plan->pooled_steps[PLANES] * plan->element_bytes;
    const int64_t indices = plane_bytes(plan) - input - output;
    out->movers = cpu->movers;
    out->index_movers = cpu->index_movers;
    out->planes = plan->op.outer;
    poolrt_op group;
    poolrt_op_copy(&group, &plan->op);
    group.inner = best_group(plan, cpu);
    group.inner_step = group.outer_step;
    group.outer = 1;
    choose_pool(plan, &group, cpu->kernels);

    // Every thread gets a group, and as many as the others, where the planes allow.
    const int64_t groups = round_up(out->planes / group.inner, cpu->threads);
    if (cpu->threads > 1)
        plan->op.inner = lesser(group.inner, greater(out->planes / groups / lanes, 1) * lanes);
    const int64_t count = plan->op.inner;
    machine one_core = *cpu;
    one_core.threads = 1;
    describe_geometry(plan);
    fit_pool(plan, &one_core);
    out->groups = out->planes / count;
    out->output_at = plan->scratch_bytes + round_up(input * count, WIDEST_VECTOR);
    out->indices_at = out->output_at + round_up(output * count, WIDEST_VECTOR);
    // Room to read ahead keeps the last vectors off the slow path.
    out->scratch_bytes =
        out->indices_at + round_up(indices * count, WIDEST_VECTOR) + 16 * WIDEST_VECTOR;
}

static inline row_set one_row(const char *source, const char *source_end, char *target,
                              int64_t width)
{
    const nest_loop once = {1, 0, 0, 0};
    row_set row = {source, source_end, NULL, {once, once, once}, width, false};
    row.target = target;
    return row;
}

static inline void pool_group(const transposition *turn, const pool_plan *plan,
                              const pool_tensors *tensors, char *scratch, int64_t first)
{
    const int64_t size = plan->element_bytes;
    const int64_t count = plan->op.inner;
    const int64_t image = poolrt_op_image_size(&plan->op);
    const int64_t windows = poolrt_op_window_count(&plan->op);
    const char *scratch_end = scratch + turn->scratch_bytes;
    char *input = scratch + plan->scratch_bytes;
    const pool_tensors group = {input, scratch + turn->output_at,
                                tensors->indices ? (int64_t *)(void *)(scratch + turn->indices_at)
                                                 : NULL,
                                first * plan->op.inner_step};
    row_set rows = one_row(tensors->input + first * image * size,
                           tensors->input + turn->planes * image * size, input, count * image);
    turn->movers->interleave(&rows, count, image);
    pool_tiles(plan, &group, scratch, range_of(0, tile_count(&plan->tiles)));
    rows = one_row(group.output, scratch_end, tensors->output + first * windows * size,
                   count * windows);
    turn->movers->deinterleave(&rows, count, windows);
    if (!group.indices)
        return;
    rows.source = (const char *)group.indices;
    rows.target = (char *)(tensors->indices + first * windows);
    turn->index_movers->deinterleave(&rows, count, windows);
}

static inline void pool_groups(const transposition *turn, const pool_plan *plan,
                               const pool_tensors *tensors, char *scratch, poolrt_range groups)
{
    const int64_t count = plan->op.inner;
    const int64_t end = groups.end == turn->groups ? turn->planes : groups.end * count;
    for (int64_t first = groups.begin * count; first < end; first += count)
        pool_group(turn, plan, tensors, scratch, lesser(first, end - count));
}

// The limits come from timing both ways on random shapes.
static inline bool should_transpose(const pool_plan *plan, const machine *cpu)
{
    const poolrt_axis *columns = &plan->axes[COLUMNS];
    const int64_t lanes = plan->kernels->lanes;
    const int64_t plane = plan->image_steps[PLANES];
    if (!cpu->movers || plan->op.inner > 1 || plan->op.outer < lanes || lanes == 1 ||
        plan->is_global || most_taps(plan, COLUMNS) == 1 ||
        plane_bytes(plan) > cpu->l2_bytes / 2 / lanes)
        return false;
    const int64_t vector = lesser(lanes, 16);
    const int64_t pace = pace_of(plan, COLUMNS);
    const bool has_short_rows = columns->windows <= 5 * vector;
    // Such windows are too far apart to be lanes, and too short to fill a vector.
    const bool is_sparse_line = plane == columns->image && pace > MAX_LANE_STRIDE && pace < vector;
    switch (plan->method) {
    case POOL_WIDE: return has_short_rows;
    case POOL_STAGED:
        return is_sparse_line || (pace <= 6 && plane <= 64 * vector) ||
               (pace <= 3 && has_short_rows);
    case POOL_DIRECT:
        if (plan->op.flags & POOLRT_WITH_INDICES)
            return is_sparse_line || columns->image <= 2 * vector;
        return is_sparse_line || plane <= 3 * vector;
    default: return false;
    }
}

#endif
