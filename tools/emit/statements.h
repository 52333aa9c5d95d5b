// The body of the run function: a block for each step of the plan.
#ifndef POOLRT_EMIT_STATEMENTS_H
#define POOLRT_EMIT_STATEMENTS_H

#include "tools/emit/kernels.h"

#include <poolrt/steps.h>

typedef struct constant {
    const void *data; // NULL if no step reads it
    size_t bytes;
    size_t element_bytes;
} constant;

// The code refers to inputN, outputN, constantN, `memory` (the aligned workspace) and `scratch`,
// and to the plans without their prefix.
typedef struct statements {
    kernel_set *kernels;
    struct obstack *code;
    struct obstack *constants; // a growing array, by number
    size_t memory_bytes;
    bool uses_scratch;
    poolrt_error refusal; // of the first step that cannot be emitted, or empty
} statements;

// A visitor for poolrt_plan_steps().
void statements_add(void *body, const poolrt_step *step);

// Appends a name from the model, in quotes, as text that is safe in a comment.
void write_quoted(struct obstack *text, const char *name);

#endif
