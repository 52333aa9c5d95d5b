// The CPU plugin's native engine as text: its plans, and the instances of its kernels that a model
// uses. For a model "net", the names of the plans begin with net_p_ and those of the instances with
// net_k1_, net_k2_ and so on.
#ifndef POOLRT_EMIT_KERNELS_H
#define POOLRT_EMIT_KERNELS_H

#include "tools/emit/excerpt.h"

#include <poolrt/op.h>

typedef struct kernel_set {
    struct obstack *memory;
    const char *name;
    excerpt *contract; // what the plans and the instances share
    excerpt *plans;    // with steps.h
    struct emitted_instance *instances;
    int64_t scratch_bytes; // enough for any of the ops so far, at any SIMD level
} kernel_set;

kernel_set kernels_create(const char *name, struct obstack *memory);

// Adds what a pool or a Col2Im needs, and returns the prefix of its `instance`, named "table".
const char *kernels_add(kernel_set *set, const poolrt_op *op);

void kernels_write(const kernel_set *set, struct obstack *text);

#endif
