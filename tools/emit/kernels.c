#include "tools/emit/kernels.h"

#include "plugins/cpu/native/plans/choice.h"
#include "tools/emit/steps.h"

#define NATIVE "plugins/cpu/native/"

typedef struct emitted_instance {
    struct emitted_instance *next;
    instance_choice choice;
    excerpt *code;
} emitted_instance;

static const char contract_source[] =
    "#ifdef POOLRT_PLAIN_C\n"
    "#define SIMD_PLAIN\n"
    "#endif\n"
    "#include \"" NATIVE "instance.h\"\n"
    "\n// Unoptimised, forced inlining makes megabytes of code and stack.\n"
    "#ifndef __OPTIMIZE__\n"
    "#undef INLINE\n"
    "#define INLINE static inline\n"
    "#endif\n";

kernel_set kernels_create(const char *name, struct obstack *memory)
{
    const char *prefix = keep_format(memory, "%s_p_", name);
    const macro users_switch = {NULL, token_at("POOLRT_PLAIN_C"), NULL};
    const excerpt user = {.macros = keep_copy(memory, &users_switch, sizeof users_switch)};
    kernel_set set = {.memory = memory, .name = name};
    set.contract = excerpt_create(contract_source, prefix, &user, memory);
    set.plans = excerpt_create("#include \"tools/emit/steps.h\"\n", prefix, set.contract, memory);
    return set;
}

// As the plugin's build does. Nothing needs instance.c's own table, which is not static.
static excerpt *instantiate(const kernel_set *set, instance_choice choice, int number)
{
    const char *text = keep_format(set->memory,
                                   "#define REDUCTION %d\n#define ELEMENT %d\n%s"
                                   "#include \"" NATIVE "instance.c\"\n"
                                   "\nstatic const instance table = INSTANCE_TABLE;\n",
                                   choice.reduction, choice.element,
                                   choice.needs_plain_level ? "#define SIMD_PLAIN\n" : "");
    const char *prefix = keep_format(set->memory, "%s_k%d_", set->name, number);
    excerpt *code = excerpt_create(text, prefix, set->contract, set->memory);
    excerpt_need(code, "table");
    return code;
}

static const excerpt *find_instance(kernel_set *set, instance_choice choice)
{
    int number = 1;
    emitted_instance **link = &set->instances;
    for (; *link; link = &(*link)->next, number++) {
        const instance_choice other = (*link)->choice;
        if (other.reduction == choice.reduction && other.element == choice.element &&
            other.needs_plain_level == choice.needs_plain_level)
            return (*link)->code;
    }
    const emitted_instance added = {NULL, choice, instantiate(set, choice, number)};
    *link = keep_copy(set->memory, &added, sizeof added);
    return added.code;
}

// Plans ask only whether an instance has its optional functions, and call none of them.
static void never_called(void)
{
    abort();
}

#define PRETEND(function) (function) = (__typeof__(function))never_called

// An instance has no fast path, or strips alone, or all. A gather would need no scratch memory.
static instance stand_in(int lanes, int lane_bytes, bool has_strips, bool has_all)
{
    instance kernels = {.lanes = lanes, .lane_bytes = lane_bytes};
    if (has_strips)
        PRETEND(kernels.run_strips);
    if (has_all) {
        PRETEND(kernels.run_roll);
        PRETEND(kernels.run_ring);
        PRETEND(kernels.double_up);
        PRETEND(kernels.run_wide_roll);
        PRETEND(kernels.run_flat);
    }
    return kernels;
}

static int64_t most_scratch_bytes(const poolrt_op *op, int lane_bytes)
{
    enum { NARROWEST_VECTOR = 16 };
    int64_t most = 0;
    for (int lanes = 1; lanes * lane_bytes <= WIDEST_VECTOR;
         lanes = (int)greater(2 * lanes, NARROWEST_VECTOR / lane_bytes)) {
        for (int fast = 0; fast < (lanes > 1 ? 3 : 1); fast++) {
            const instance kernels = stand_in(lanes, lane_bytes, fast > 0, fast > 1);
            const machine cpu = one_core(&kernels);
            native_plan plan;
            make_plan(&plan, op, &cpu);
            most = greater(most, plan.scratch_bytes);
        }
    }
    return most;
}

const char *kernels_add(kernel_set *set, const poolrt_op *op)
{
    const excerpt *code = find_instance(set, choose_instance(op));
    const int lane_bytes = (int)condition_value(code->macros, "LANE_BYTES").value;
    set->scratch_bytes = greater(set->scratch_bytes, most_scratch_bytes(op, lane_bytes));
    return code->prefix;
}

void kernels_write(const kernel_set *set, struct obstack *text)
{
    excerpt_write(set->contract, text);
    excerpt_write(set->plans, text);
    for (const emitted_instance *each = set->instances; each; each = each->next) {
        obstack_printf(text, "\n// ======== An instance of the kernels, on %s: %s\n\n",
                       poolrt_dtype_name(each->choice.element), each->code->prefix);
        excerpt_write(each->code, text);
    }
}
