// Constant folding is the run-time code, run early.
#include "transformations/passes.h"

// A plan keeps this much of folded tensors, and makes larger ones anew on each run. Results as
// small as shapes are always folded, because planning may need them.
enum { FOLDING_BUDGET = 4 << 20, ALWAYS_FOLDED = MAX_SHAPE_INPUT_ELEMENTS * sizeof(int64_t) };

static bool reads_only_constants(const struct program *program, size_t first_step,
                                 size_t first_buffer)
{
    for (size_t s = first_step; s < program->step_count; s++) {
        for (int i = SOURCE; i < RESULT; i++) {
            const int32_t buffer = program->steps[s].places[i].buffer;
            if (buffer && (size_t)buffer < first_buffer &&
                program->buffers[buffer].kind != BUFFER_CONSTANT)
                return false;
        }
    }
    return true;
}

static poolrt_status run_step(const struct program *program, const struct step *step,
                              poolrt_error *error)
{
    const void *source = program_constant(program, step->places[SOURCE]);
    void *result = (void *)program_constant(program, step->places[RESULT]);
    if (step->kind == STEP_COMPUTE)
        return step->compute(step->arguments, source,
                             program_constant(program, step->places[SECOND_SOURCE]), result, error);
    copy_run(step->copy, source, result, 0, 1);
    return POOLRT_OK;
}

poolrt_status fold_constants(struct program *program, size_t first_step, size_t first_buffer,
                             poolrt_error *error)
{
    size_t bytes = 0;
    for (size_t b = first_buffer; b < program->buffer_count; b++)
        bytes += program->buffers[b].bytes;
    if (!reads_only_constants(program, first_step, first_buffer) ||
        (bytes > ALWAYS_FOLDED && program->folded_bytes + bytes > FOLDING_BUDGET))
        return POOLRT_OK;
    program->folded_bytes += bytes;

    for (size_t b = first_buffer; b < program->buffer_count; b++) {
        struct buffer *buffer = &program->buffers[b];
        if (buffer->kind != BUFFER_TEMPORARY)
            continue;
        buffer->kind = BUFFER_CONSTANT;
        buffer->data = arena_allocate(&program->arena, 1, buffer->bytes);
        if (!buffer->data)
            return out_of_memory(error);
    }
    for (size_t s = first_step; s < program->step_count; s++)
        TRY(run_step(program, &program->steps[s], error));
    program->step_count = first_step;
    return POOLRT_OK;
}
