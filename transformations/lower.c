#include "transformations/lower.h"

#include "transformations/passes.h"

static bool is_open(const poolrt_tensor *tensor)
{
    for (int a = 0; a < tensor->rank && a < POOLRT_MAX_RANK; a++)
        if (tensor->shape[a] == POOLRT_DYNAMIC)
            return true;
    return tensor->rank == POOLRT_DYNAMIC || !tensor->dtype;
}

static poolrt_status check_declared(const poolrt_tensor *declared, const poolrt_tensor *given,
                                    poolrt_error *error)
{
    if (declared->dtype && given->dtype && given->dtype != declared->dtype)
        return poolrt_fail(error, POOLRT_WRONG_TYPE, "the model takes %s, not %s",
                           poolrt_dtype_name(declared->dtype), poolrt_dtype_name(given->dtype));
    if (declared->rank < 0 || given->rank < 0 || given->rank > POOLRT_MAX_RANK)
        return POOLRT_OK;
    bool fits = given->rank == declared->rank;
    for (int a = 0; fits && a < given->rank; a++)
        fits =
            declared->shape[a] < 0 || given->shape[a] < 0 || given->shape[a] == declared->shape[a];
    if (fits)
        return POOLRT_OK;
    return poolrt_fail(error, POOLRT_INVALID, "the model takes shape %s, not %s",
                       shape_text(declared->rank, declared->shape).text,
                       shape_text(given->rank, given->shape).text);
}

static poolrt_status lower_input(struct lowerer *lowerer, size_t index, const poolrt_tensor *given,
                                 poolrt_error *error)
{
    const struct port *port = &lowerer->graph->inputs[index];
    struct view *result = &lowerer->views[port->value];
    TRY(check_declared(&port->declared.tensor, given, error));
    if (given->dtype)
        result->dtype = given->dtype;
    if (lowerer->allows_open_shapes && is_open(given))
        return POOLRT_OK;

    struct view view;
    TRY(view_of_tensor(given, &view, error));
    if (!lowerer->graph->values[port->value].decides_shape ||
        view_elements(&view) > MAX_SHAPE_INPUT_ELEMENTS) {
        *result = view;
        const struct buffer buffer = {.kind = BUFFER_INPUT, .memory = HOST_MEMORY, .index = index};
        return program_add_buffer(lowerer->program, buffer, &result->buffer, error);
    }
    if (!given->data && view_elements(&view))
        return lowerer->allows_open_shapes
                   ? POOLRT_OK
                   : poolrt_fail(error, POOLRT_INVALID, "it decides a shape, so it needs its data");
    int64_t elements[MAX_SHAPE_INPUT_ELEMENTS];
    copy_to_dense(&view, given->data, elements);
    struct lowering lowering = {.program = lowerer->program};
    return lowering_constant(&lowering, view.dtype, view.rank, view.shape, elements, result, error);
}

static poolrt_status lower_constant(struct lowerer *lowerer, size_t value, poolrt_error *error)
{
    const poolrt_tensor *tensor = lowerer->graph->values[value].constant;
    struct view *view = &lowerer->views[value];
    if (!tensor || !tensor->dtype)
        return POOLRT_OK;
    TRY(view_of_tensor(tensor, view, error));
    const struct buffer buffer = {
        .kind = BUFFER_CONSTANT, .memory = HOST_MEMORY, .data = tensor->data};
    return program_add_buffer(lowerer->program, buffer, &view->buffer, error);
}

poolrt_status lower_inputs(struct lowerer *lowerer, const poolrt_tensor *inputs,
                           poolrt_error *error)
{
    const poolrt_graph *graph = lowerer->graph;
    size_t widest = 0;
    for (size_t n = 0; n < graph->node_count; n++) {
        const size_t operands = graph->nodes[n].input_count + graph->nodes[n].output_count;
        widest = operands > widest ? operands : widest;
    }
    lowerer->views = arena_allocate(&lowerer->arena, graph->value_count, sizeof(struct view));
    lowerer->operands = arena_allocate(&lowerer->arena, widest, sizeof(struct view));
    if (!lowerer->views || !lowerer->operands)
        return out_of_memory(error);

    for (size_t v = 0; v < graph->value_count; v++) {
        lowerer->views[v].dtype = graph->values[v].declared_dtype;
        lowerer->views[v].rank = POOLRT_DYNAMIC;
        TRY(lower_constant(lowerer, v, error));
    }
    for (size_t i = 0; i < graph->input_count; i++) {
        const poolrt_port *port = &graph->inputs[i].declared;
        const poolrt_status status =
            lower_input(lowerer, i, inputs ? &inputs[i] : &port->tensor, error);
        if (status != POOLRT_OK)
            return error_prefix(error, status, "input \"%s\"", port->name);
    }
    return POOLRT_OK;
}

bool lower_knows_inputs(const struct lowerer *lowerer, const struct node *node)
{
    for (size_t i = 0; i < node->input_count; i++) {
        const int32_t value = node->inputs[i];
        if (value != NO_VALUE && lowerer->views[value].rank == POOLRT_DYNAMIC &&
            !lowerer->graph->values[value].constant)
            return false;
    }
    return true;
}

static poolrt_status gather_operands(struct lowerer *lowerer, const struct node *node,
                                     poolrt_error *error)
{
    for (size_t i = 0; i < node->input_count + node->output_count; i++) {
        const int32_t value = i < node->input_count ? node->inputs[i] : NO_VALUE;
        lowerer->operands[i] = value == NO_VALUE ? (struct view){0} : lowerer->views[value];
        if (lowerer->operands[i].rank == POOLRT_DYNAMIC)
            return poolrt_fail(error, POOLRT_UNSUPPORTED,
                               "the constant \"%s\" has a type or a rank that poolrt lacks",
                               lowerer->graph->values[value].name);
    }
    return POOLRT_OK;
}

static poolrt_status finish_window(const poolrt_graph *graph, struct lowering *lowering,
                                   poolrt_error *error)
{
    const struct node *node = lowering->node;
    int32_t producers[2] = {-1, -1};
    for (size_t i = 0; i < 2 && i < node->input_count; i++)
        if (node->inputs[i] != NO_VALUE)
            producers[i] = graph->values[node->inputs[i]].producer;
    lowering->window.flags = node_needed_flags(graph, node, lowering->window.flags);
    return lower_window(lowering, producers, error);
}

poolrt_status lower_node(struct lowerer *lowerer, int32_t number, poolrt_error *error)
{
    const struct node *node = &lowerer->graph->nodes[number];
    if (!node->lower)
        return poolrt_fail(error, node->refusal, "%s", node->reason);
    TRY(gather_operands(lowerer, node, error));

    struct program *program = lowerer->program;
    const size_t first_step = program->step_count;
    const size_t first_buffer = program->buffer_count;
    program->node = number;
    struct lowering lowering = {.program = program,
                                .node = node,
                                .inputs = lowerer->operands,
                                .outputs = lowerer->operands + node->input_count};
    TRY(node->lower(&lowering, error));
    if (lowering.window.kind)
        TRY(finish_window(lowerer->graph, &lowering, error));
    else
        TRY(fold_constants(program, first_step, first_buffer, error));

    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NO_VALUE)
            lowerer->views[node->outputs[i]] = lowering.outputs[i];
    return POOLRT_OK;
}

poolrt_status lower_graph(struct lowerer *lowerer, const poolrt_tensor *inputs, poolrt_error *error)
{
    const poolrt_graph *graph = lowerer->graph;
    TRY(lower_inputs(lowerer, inputs, error));
    for (size_t n = 0; n < graph->node_count; n++) {
        const poolrt_status status = lower_node(lowerer, graph->order[n], error);
        if (status != POOLRT_OK)
            return node_error(&graph->nodes[graph->order[n]], status, error);
    }
    return lower_outputs(lowerer, error);
}
