// A temporary that holds exactly an output becomes that output. Any other view is copied there.
#include "transformations/lower.h"

static bool can_become_output(const struct lowerer *lowerer, const struct view *view)
{
    const struct buffer *buffer = &lowerer->program->buffers[view->buffer];
    return buffer->kind == BUFFER_TEMPORARY && buffer->bytes == view_bytes(view) &&
           view->offset == 0 && (lowerer->graph->keeps_layout || view_is_dense(view));
}

static poolrt_status lower_output(struct lowerer *lowerer, size_t index, poolrt_error *error)
{
    const int32_t value = lowerer->graph->outputs[index].value;
    struct program *program = lowerer->program;
    struct view *view = &lowerer->views[value];
    if (view->rank == POOLRT_DYNAMIC)
        return lowerer->allows_open_shapes
                   ? POOLRT_OK
                   : poolrt_fail(error, POOLRT_UNSUPPORTED, "poolrt lacks its type or its rank");
    if (!can_become_output(lowerer, view)) {
        const struct view source = *view;
        struct lowering lowering = {.program = program};
        program->node = lowerer->graph->values[value].producer;
        TRY(lowering_tensor(&lowering, source.dtype, source.rank, source.shape, view, error));
        TRY(lowering_copy(&lowering, &source, view, error));
    }
    program->buffers[view->buffer].kind = BUFFER_OUTPUT;
    program->buffers[view->buffer].index = index;
    return POOLRT_OK;
}

poolrt_status lower_outputs(struct lowerer *lowerer, poolrt_error *error)
{
    for (size_t i = 0; i < lowerer->graph->output_count; i++) {
        const poolrt_status status = lower_output(lowerer, i, error);
        if (status != POOLRT_OK)
            return error_prefix(error, status, "output \"%s\"",
                                lowerer->graph->outputs[i].declared.name);
    }
    return POOLRT_OK;
}
