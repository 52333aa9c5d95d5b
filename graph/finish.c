// What can be known of a graph without shapes: that it is whole, and the order of its nodes.
#include "graph/graph.h"

static poolrt_status check_names(const poolrt_graph *graph, poolrt_error *error)
{
    for (size_t v = 0; v < graph->value_count; v++) {
        const struct value *value = &graph->values[v];
        if (value->is_read && !value->is_input && !value->constant && value->producer < 0) {
            poolrt_fail(error, POOLRT_INVALID, "no input, initialiser or node defines it");
            return error_prefix(error, POOLRT_INVALID, "tensor \"%s\"", value->name);
        }
    }
    return POOLRT_OK;
}

static void drop_constant_inputs(poolrt_graph *graph)
{
    size_t kept = 0;
    for (size_t i = 0; i < graph->input_count; i++)
        if (!graph->values[graph->inputs[i].value].constant)
            graph->inputs[kept++] = graph->inputs[i];
    graph->input_count = kept;
}

struct visit {
    enum { UNSEEN, OPEN, ORDERED } state;
    int32_t consumer; // where the search came from
    size_t next_input;
};

// Appends a node to the order after all that it depends on. A chain can be a million nodes long,
// so the search keeps its stack in `visits`.
static poolrt_status order_from(poolrt_graph *graph, int32_t root, struct visit *visits,
                                size_t *count, poolrt_error *error)
{
    visits[root] = (struct visit){OPEN, -1, 0};
    for (int32_t n = root; n >= 0;) {
        const struct node *node = &graph->nodes[n];
        if (visits[n].next_input == node->input_count) {
            visits[n].state = ORDERED;
            graph->order[(*count)++] = n;
            n = visits[n].consumer;
            continue;
        }
        const int32_t input = node->inputs[visits[n].next_input++];
        const int32_t producer = input == NO_VALUE ? -1 : graph->values[input].producer;
        if (producer < 0 || visits[producer].state == ORDERED)
            continue;
        if (visits[producer].state == OPEN) {
            poolrt_fail(error, POOLRT_INVALID, "the graph has a cycle through its input \"%s\"",
                        graph->values[input].name);
            return node_error(node, POOLRT_INVALID, error);
        }
        visits[producer] = (struct visit){OPEN, n, 0};
        n = producer;
    }
    return POOLRT_OK;
}

static poolrt_status order_nodes(poolrt_graph *graph, poolrt_error *error)
{
    graph->order = arena_allocate(&graph->arena, graph->node_count, sizeof *graph->order);
    struct visit *visits = arena_allocate(&graph->arena, graph->node_count, sizeof *visits);
    if (!graph->order || !visits)
        return out_of_memory(error);
    size_t count = 0;
    for (size_t n = 0; n < graph->node_count; n++)
        if (visits[n].state == UNSEEN)
            TRY(order_from(graph, (int32_t)n, visits, &count, error));
    return POOLRT_OK;
}

// Whether planning needs all of a node's inputs, to fold it into a constant that decides a shape.
static bool computes_shape(const poolrt_graph *graph, const struct node *node)
{
    if (!node->lower || node->kind || node->ignores_elements)
        return false;
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NO_VALUE && graph->values[node->outputs[i]].decides_shape)
            return true;
    return false;
}

static void mark_shape_values(poolrt_graph *graph)
{
    for (size_t n = graph->node_count; n-- > 0;) {
        const struct node *node = &graph->nodes[graph->order[n]];
        const bool all = computes_shape(graph, node);
        for (size_t i = 0; i < node->input_count; i++)
            if (node->inputs[i] != NO_VALUE && (all || (i < 32 && node->shape_inputs >> i & 1)))
                graph->values[node->inputs[i]].decides_shape = true;
    }
}

poolrt_status graph_finish(poolrt_graph *graph, poolrt_error *error)
{
    TRY(check_names(graph, error));
    TRY(order_nodes(graph, error));
    drop_constant_inputs(graph);
    mark_shape_values(graph);
    return POOLRT_OK;
}
