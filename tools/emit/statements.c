#include "tools/emit/statements.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

void write_quoted(struct obstack *text, const char *name)
{
    obstack_printf(text, "\"");
    // Any of these could end a comment, continue it, nest in it or make a trigraph.
    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        obstack_printf(text, *c < ' ' || *c > '~' || strchr("\\\"*?", *c) ? "\\x%02x" : "%c", *c);
    obstack_printf(text, "\"");
}

static void note_constant(statements *body, const poolrt_operand *operand, size_t element_bytes)
{
    const constant unread = {0};
    while (obstack_object_size(body->constants) <= operand->number * sizeof unread)
        obstack_grow(body->constants, &unread, sizeof unread);
    constant *read = (constant *)obstack_base(body->constants) + operand->number;
    if (operand->end > read->bytes)
        *read = (constant){operand->data, operand->end, element_bytes};
}

// The operand as a pointer to char.
static void write_operand(statements *body, const poolrt_operand *operand, size_t element_bytes)
{
    switch (operand->storage) {
    case POOLRT_IN_INPUT:
        obstack_printf(body->code, "(const char *)input%zu", operand->number);
        break;
    case POOLRT_IN_OUTPUT: obstack_printf(body->code, "(char *)output%zu", operand->number); break;
    case POOLRT_IN_CONSTANT:
        obstack_printf(body->code, "(const char *)constant%zu", operand->number);
        note_constant(body, operand, element_bytes);
        break;
    case POOLRT_IN_WORKSPACE:
        obstack_printf(body->code, "memory");
        body->memory_bytes = operand->end > body->memory_bytes ? operand->end : body->memory_bytes;
        break;
    default: obstack_printf(body->code, "NULL"); break;
    }
    if (operand->offset)
        obstack_printf(body->code, " + %zu", operand->offset);
}

static void write_copy_operand(statements *body, const poolrt_step *step, size_t depth,
                               bool is_output)
{
    write_operand(body, is_output ? &step->output : &step->input, step->element_bytes);
    for (size_t d = 0; d < depth; d++) {
        const int64_t stride =
            is_output ? step->loops[d].output_stride : step->loops[d].input_stride;
        if (stride)
            obstack_printf(body->code, " %c i%zu * %lld", stride < 0 ? '-' : '+', d, llabs(stride));
    }
}

// Returns the indent of their body. A transposition goes in strips, whose lines stay in the cache.
static int write_loops(struct obstack *code, const poolrt_loop *loops, size_t depth)
{
    enum { STRIP = 16 };
    const bool in_strips =
        depth >= 2 && loops[depth - 1].count > STRIP &&
        llabs(loops[depth - 2].input_stride) < llabs(loops[depth - 1].input_stride);
    int indent = 4;
    for (size_t d = 0; d < depth; d++) {
        if (in_strips && d == depth - 2)
            obstack_printf(code, "%*sfor (ptrdiff_t left = 0; left < %" PRId64 "; left += %d)\n",
                           indent += 4, "", loops[d + 1].count, STRIP);
        obstack_printf(code, "%*sfor (ptrdiff_t i%zu = ", indent += 4, "", d);
        if (in_strips && d == depth - 1)
            obstack_printf(code, "left; i%zu < lesser(left + %d, %" PRId64 ")", d, STRIP,
                           loops[d].count);
        else
            obstack_printf(code, "0; i%zu < %" PRId64, d, loops[d].count);
        obstack_printf(code, "; i%zu++)\n", d);
    }
    return indent + 4;
}

// Loops with constant counts and strides, which the compiler can specialise.
static void write_copy(statements *body, const poolrt_step *step)
{
    size_t depth = step->loop_count;
    int64_t bytes = (int64_t)step->element_bytes;
    if (depth && step->loops[depth - 1].input_stride == bytes &&
        step->loops[depth - 1].output_stride == bytes)
        bytes *= step->loops[--depth].count;
    const int indent = write_loops(body->code, step->loops, depth);
    obstack_printf(body->code, "%*smemcpy(", indent, "");
    write_copy_operand(body, step, depth, true);
    obstack_printf(body->code, ",\n%*s       ", indent, "");
    write_copy_operand(body, step, depth, false);
    obstack_printf(body->code, ", %" PRId64 ");\n", bytes);
}

static void write_enumerator(struct obstack *code, const char *name)
{
    obstack_printf(code, "POOLRT_");
    for (; *name; name++)
        obstack_printf(code, "%c", toupper((unsigned char)*name));
    obstack_printf(code, ", ");
}

static void write_op(struct obstack *code, const poolrt_op *op)
{
    obstack_printf(code, "        static const poolrt_op op = {\n            sizeof op, ");
    write_enumerator(code, poolrt_op_kind_name(op->kind));
    write_enumerator(code, poolrt_dtype_name(op->dtype));
    obstack_printf(code,
                   "/* flags */ %" PRIu32 ",\n"
                   "            /* outer, inner */ %" PRId64 ", %" PRId64
                   ", /* their index steps */ %" PRId64 ", %" PRId64 ",\n"
                   "            /* divisor */ %" PRId64 ", /* p */ ",
                   op->flags, op->outer, op->inner, op->outer_step, op->inner_step, op->divisor);
    if (isinf(op->p))
        obstack_printf(code, "%sHUGE_VAL", op->p < 0 ? "-" : "");
    else
        obstack_printf(code, "%.17g", op->p);
    obstack_printf(code,
                   ", /* axes */ %" PRId64 ", {\n                "
                   "// image, windows, kernel, stride, dilation, pads, index step\n",
                   op->axis_count);
    for (const poolrt_axis *axis = op->axes; axis < op->axes + op->axis_count; axis++)
        obstack_printf(code,
                       "                {%" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64
                       ", %" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64 "},\n",
                       axis->image, axis->windows, axis->kernel, axis->stride, axis->dilation,
                       axis->pad_begin, axis->pad_end, axis->index_step);
    obstack_printf(code, "            }};\n");
}

static void write_argument(statements *body, const poolrt_operand *operand, size_t element_bytes)
{
    obstack_printf(body->code, ",\n            ");
    write_operand(body, operand, element_bytes);
}

static void write_unpool(statements *body, const poolrt_step *step)
{
    obstack_printf(body->code, "        if (!unpool_step(&op");
    write_argument(body, &step->input, step->element_bytes);
    write_argument(body, &step->input_indices, sizeof(int64_t));
    write_argument(body, &step->output, step->element_bytes);
    obstack_printf(body->code, "))\n            return 1;\n");
}

static void write_pool_or_col2im(statements *body, const poolrt_step *step)
{
    const bool is_pool = step->op->kind < POOLRT_MAX_UNPOOL;
    obstack_printf(body->code, "        %s_step(&op, &%stable",
                   is_pool ? "pool" : poolrt_op_kind_name(step->op->kind),
                   kernels_add(body->kernels, step->op));
    write_argument(body, &step->input, step->element_bytes);
    write_argument(body, &step->output, step->element_bytes);
    if (is_pool)
        write_argument(body, &step->output_indices, sizeof(int64_t));
    obstack_printf(body->code, ", scratch);\n");
    body->uses_scratch = true;
}

void statements_add(void *body, const poolrt_step *step)
{
    statements *to = body;
    if (!step->loops && (!step->op || step->op->kind == POOLRT_IM2COL)) {
        if (!to->refusal.message[0])
            (void)poolrt_fail(&to->refusal, POOLRT_UNSUPPORTED,
                              "node \"%s\" (%s): emit-c takes this op only where it folds to a "
                              "constant",
                              step->node_name, step->node_op);
        return;
    }
    obstack_printf(to->code, "    {");
    if (step->node_name) {
        obstack_printf(to->code, " // node ");
        write_quoted(to->code, step->node_name);
        obstack_printf(to->code, ", op ");
        write_quoted(to->code, step->node_op);
    }
    obstack_printf(to->code, "\n");
    if (step->op) {
        write_op(to->code, step->op);
        (step->op->kind == POOLRT_MAX_UNPOOL ? write_unpool : write_pool_or_col2im)(to, step);
    } else {
        write_copy(to, step);
    }
    obstack_printf(to->code, "    }\n");
}
