// Exporters leave work behind that nothing reads, such as a pool whose shape alone is used.
#include "transformations/passes.h"

#include <stdlib.h>

poolrt_status remove_dead_steps(struct program *program, poolrt_error *error)
{
    bool *needed = calloc(program->buffer_count, sizeof *needed);
    if (!needed)
        return out_of_memory(error);
    for (size_t b = 0; b < program->buffer_count; b++)
        needed[b] = program->buffers[b].kind == BUFFER_OUTPUT;

    // Living steps gather at the end of the list, then move to its start.
    size_t first = program->step_count;
    for (size_t s = program->step_count; s-- > 0;) {
        const struct place *places = program->steps[s].places;
        if (!needed[places[RESULT].buffer] && !needed[places[SECOND_RESULT].buffer])
            continue;
        for (int i = SOURCE; i < RESULT; i++)
            needed[places[i].buffer] = places[i].buffer != 0;
        program->steps[--first] = program->steps[s];
    }
    program->step_count -= first;
    for (size_t s = 0; s < program->step_count; s++)
        program->steps[s] = program->steps[first + s];
    free(needed);
    return POOLRT_OK;
}
