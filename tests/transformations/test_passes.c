// Each pass, seen in the steps that it leaves.
#include "tests/graph/support.h"
#include "transformations/lower.h"
#include "transformations/passes.h"

#include <string.h>

static struct program program;
static struct lowerer lowerer;

static void forget(void)
{
    arena_free(&program.arena);
    arena_free(&lowerer.arena);
    poolrt_graph_release((poolrt_graph *)lowerer.graph);
}

static poolrt_status lower(poolrt_graph *graph, poolrt_tensor input)
{
    forget();
    lowerer = (struct lowerer){.graph = graph, .program = &program};
    OK(program_init(&program, &problem));
    return lower_graph(&lowerer, &input, &problem);
}

// A letter per step: window, copy, loop, upload, download.
static const char *steps(void)
{
    static char letters[32];
    memset(letters, 0, sizeof letters);
    for (size_t s = 0; s < program.step_count; s++)
        letters[s] = "wclud"[program.steps[s].kind];
    return letters;
}

static const char *steps_of(const char *nodes)
{
    OK(lower(make_graph("x", "y", nodes), FLOATS(2, 8, 8, 3)));
    return steps();
}

static enum buffer_kind kind_of(size_t step, enum operand operand)
{
    return program.buffers[program.steps[step].places[operand].buffer].kind;
}

static void constants_fold(void)
{
    CU_ASSERT_STRING_EQUAL(steps_of("a = ints 6\nb = ints 9 8 8\nc = rows b 1 2\ns = concat a c\n"
                                    "r = reshape x s\ny = max r 2 2"),
                           "w");
    CU_ASSERT_EQUAL(program.steps[0].op->outer, 6);
    CU_ASSERT_STRING_EQUAL(steps_of("y = concat x x"), "cc");
}

static void folding_has_a_budget(void)
{
    char nodes[1024] = "v0 = ints 1\n";
    for (int i = 0; i < 30; i++)
        (void)snprintf(nodes + strlen(nodes), 32, "v%d = concat v%d v%d\n", i + 1, i, i);
    OK(lower(make_graph("x", "v30", nodes), FLOATS(1)));
    CU_ASSERT(program.folded_bytes > 1 << 20 && program.folded_bytes <= 4 << 20);
    CU_ASSERT_EQUAL(kind_of(0, SOURCE), BUFFER_CONSTANT);
}

static void a_shape_cannot_wait_for_a_device(void)
{
    REFUSED(lower(make_graph("x", "y", "m i = max x 1 1\ny = reshape x i"), FLOATS(1, 1)),
            POOLRT_UNSUPPORTED, "node \"y\" (reshape): input 1 decides a shape");
}

static void transposes_become_layout(void)
{
    CU_ASSERT_STRING_EQUAL(steps_of("t = transpose x 0 3 1 2\na = max t 2 2\nb = average a 2 2\n"
                                    "y = transpose b 0 2 3 1"),
                           "ww");
    CU_ASSERT(program.steps[1].op->outer == 2 && program.steps[1].op->inner == 3);
    CU_ASSERT(kind_of(0, SOURCE) == BUFFER_INPUT && kind_of(1, RESULT) == BUFFER_OUTPUT);
}

static void opposite_transposes_cancel(void)
{
    CU_ASSERT_STRING_EQUAL(
        steps_of("a = transpose x 3 0 2 1\nb = transpose a 1 3 2 0\ny = max b 2 2"), "w");
}

static void other_transposes_are_copied_once(void)
{
    CU_ASSERT_STRING_EQUAL(
        steps_of("a = transpose x 1 0 2 3\nb = transpose a 0 1 3 2\ny = max b 2 2"), "cw");
    CU_ASSERT_STRING_EQUAL(steps_of("t = transpose x 0 3 1 2\ny = max t 2 2"), "wc");
}

static void reshapes_are_views(void)
{
    CU_ASSERT_STRING_EQUAL(steps_of("s = ints 6 8 8\nr = reshape x s\nm = max r 2 2\n"
                                    "flat = ints 96\ny = reshape m flat"),
                           "w");
    CU_ASSERT(kind_of(0, SOURCE) == BUFFER_INPUT && kind_of(0, RESULT) == BUFFER_OUTPUT);
    CU_ASSERT_STRING_EQUAL(steps_of("s = ints 384\nt = transpose x 0 3 1 2\ny = reshape t s"), "c");
}

static void outputs_that_share_data_are_copied(void)
{
    OK(lower(make_graph("x", "a b x", "a = max x 2 2\nb = transpose a 0 1"), FLOATS(4, 4)));
    CU_ASSERT_STRING_EQUAL(steps(), "wcc");
    CU_ASSERT_STRING_EQUAL(steps_of("m = max x 2 2\ny = rows m 0 1"), "wc");
}

static void unread_work_is_dropped(void)
{
    steps_of("a = max x 2 2\nb = concat a a\nm i = max x 2 2\ny = average m 1 1");
    OK(remove_dead_steps(&program, &problem));
    CU_ASSERT_STRING_EQUAL(steps(), "ww");
    CU_ASSERT_EQUAL(program.steps[0].op->flags, 0);
}

// Puts each window op in a memory: a digit is a device, and h the host.
static const char *transfers_of(const char *nodes, const char *memories)
{
    steps_of(nodes);
    for (size_t s = 0; s < program.step_count; s++) {
        if (program.steps[s].kind == STEP_WINDOW) {
            program.steps[s].memory = *memories == 'h' ? HOST_MEMORY : *memories - '0';
            memories++;
        }
    }
    OK(insert_transfers(&program, &problem));
    OK(reuse_buffers(&program, 2, &problem));
    return steps();
}

static void transfers_only_cross_memories(void)
{
    const char *chain = "a = max x 1 1\nb = max a 1 1\ny = max b 1 1";
    CU_ASSERT_STRING_EQUAL(transfers_of(chain, "hhh"), "www");
    CU_ASSERT_STRING_EQUAL(transfers_of(chain, "0h0"), "uwdwuwd");
    CU_ASSERT_STRING_EQUAL(transfers_of(chain, "011"), "uwduwwd");
    CU_ASSERT_STRING_EQUAL(transfers_of(chain, "000"), "uwwwd");
    CU_ASSERT(program.slot_count == 2 && program.workspace_bytes == 0);
    CU_ASSERT_STRING_EQUAL(transfers_of("a = max x 1 1\nb = max x 1 1\ny = concat a b", "00"),
                           "uwwdcdc");
}

static void a_slice_with_an_offset_leaves_the_device(void)
{
    CU_ASSERT_STRING_EQUAL(transfers_of("a = max x 1 1\nr = rows a 0 1\ny = max r 1 1", "00"),
                           "uwwd");
    CU_ASSERT_STRING_EQUAL(transfers_of("a = max x 1 1\nr = rows a 1 1\ny = max r 1 1", "00"),
                           "uwduwd");
}

static void a_chain_needs_two_buffers(void)
{
    OK(lower(make_chain("max v%d 2 1", 50), FLOATS(64, 64)));
    OK(reuse_buffers(&program, 0, &problem));
    CU_ASSERT(program.workspace_bytes <= sizeof(float[2][64][64]));
}

// Nothing may be written over a step's source since it was written itself.
static bool sources_survive(void)
{
    for (size_t s = 0; s < program.step_count; s++) {
        const int32_t source = program.steps[s].places[SOURCE].buffer;
        const struct buffer *read = &program.buffers[source];
        for (size_t w = s; read->kind == BUFFER_TEMPORARY; w--) {
            const int32_t result = program.steps[w].places[RESULT].buffer;
            const struct buffer *written = &program.buffers[result];
            if (result == source)
                break;
            if (written->kind == BUFFER_TEMPORARY && written->index < read->index + read->bytes &&
                read->index < written->index + written->bytes)
                return false;
        }
    }
    return true;
}

static void living_buffers_never_overlap(void)
{
    for (int i = 0; i < 300; i++) {
        char nodes[1024] = "";
        for (int n = 1; n <= 12; n++) {
            const int source = (int)random_between(n > 4 ? n - 4 : 0, n - 1);
            const int stride = (int)random_between(0, 3);
            (void)snprintf(nodes + strlen(nodes), 40,
                           stride ? "v%d = max v%d 1 %d\n" : "v%d = concat v%d v%d\n", n, source,
                           stride ? stride : source);
        }
        OK(lower(make_graph("v0", "v12", nodes), FLOATS(90, 90)));
        OK(reuse_buffers(&program, 0, &problem));
        CU_ASSERT(sources_survive());
    }
}

UNIT_MAIN(UNIT(constants_fold), UNIT(folding_has_a_budget), UNIT(a_shape_cannot_wait_for_a_device),
          UNIT(transposes_become_layout), UNIT(opposite_transposes_cancel),
          UNIT(other_transposes_are_copied_once), UNIT(reshapes_are_views),
          UNIT(outputs_that_share_data_are_copied), UNIT(unread_work_is_dropped),
          UNIT(transfers_only_cross_memories), UNIT(a_slice_with_an_offset_leaves_the_device),
          UNIT(a_chain_needs_two_buffers), UNIT(living_buffers_never_overlap))
