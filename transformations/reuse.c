// Temporaries take turns in blocks of memory. A block is as large as its largest tenant, so the
// offsets are known only at the end. Each choice takes constant time.
#include "transformations/passes.h"

enum { SIZE_CLASSES = 42 }; // one per power of two up to MAX_TENSOR_BYTES

struct block {
    int32_t memory;
    size_t bytes;
    size_t index; // an offset or a slot
    struct block *next_free;
};

struct life {
    struct block *block;
    size_t last_step;
};

struct free_blocks {
    struct block *by_class[SIZE_CLASSES];
};

struct planner {
    struct program *program;
    struct life *lives;       // one per buffer
    struct free_blocks *free; // the host's, then each device's
    struct block *blocks;
    size_t block_count;
};

static int size_class(size_t bytes)
{
    return bytes ? 64 - __builtin_clzll(bytes) : 0;
}

// The smallest free block of the buffer's class or above; else the largest, which then grows.
static struct block *take_block(struct planner *planner, const struct buffer *buffer)
{
    struct block **lists = planner->free[buffer->memory + 1].by_class;
    int chosen = -1;
    for (int c = 0; c < SIZE_CLASSES && chosen < size_class(buffer->bytes); c++)
        if (lists[c])
            chosen = c;
    struct block *block = chosen < 0 ? &planner->blocks[planner->block_count++] : lists[chosen];
    if (chosen >= 0)
        lists[chosen] = block->next_free;
    block->memory = buffer->memory;
    block->bytes = block->bytes > buffer->bytes ? block->bytes : buffer->bytes;
    return block;
}

static void give_block(struct planner *planner, struct block *block)
{
    struct block **list = &planner->free[block->memory + 1].by_class[size_class(block->bytes)];
    block->next_free = *list;
    *list = block;
}

static void plan_step(struct planner *planner, size_t s)
{
    const struct place *places = planner->program->steps[s].places;
    for (int i = 0; i < OPERAND_COUNT; i++) {
        const struct buffer *buffer = &planner->program->buffers[places[i].buffer];
        struct life *life = &planner->lives[places[i].buffer];
        if (buffer->kind == BUFFER_TEMPORARY && !life->block)
            life->block = take_block(planner, buffer);
    }
    for (int i = 0; i < OPERAND_COUNT; i++) {
        struct life *life = &planner->lives[places[i].buffer];
        if (life->block && life->last_step == s) {
            give_block(planner, life->block);
            life->last_step = SIZE_MAX; // a step may name a buffer twice
        }
    }
}

static poolrt_status lay_out_blocks(struct planner *planner, poolrt_error *error)
{
    struct program *program = planner->program;
    for (size_t b = 0; b < planner->block_count; b++) {
        struct block *block = &planner->blocks[b];
        if (block->memory == HOST_MEMORY) {
            block->index = program->workspace_bytes;
            program->workspace_bytes +=
                (size_t)ceil_divide((int64_t)block->bytes, POOLRT_ALIGNMENT) * POOLRT_ALIGNMENT;
            if (program->workspace_bytes > MAX_TENSOR_BYTES)
                return poolrt_fail(error, POOLRT_UNSUPPORTED,
                                   "the workspace is past the limit of 2^40 bytes");
            continue;
        }
        program->slots =
            arena_grow(&program->arena, program->slots, program->slot_count, sizeof(struct slot));
        if (!program->slots)
            return out_of_memory(error);
        block->index = program->slot_count;
        program->slots[program->slot_count++] = (struct slot){block->memory, block->bytes};
    }
    return POOLRT_OK;
}

static poolrt_status plan_memory(struct planner *planner, poolrt_error *error)
{
    struct program *program = planner->program;
    if (!planner->lives || !planner->free || !planner->blocks)
        return out_of_memory(error);
    for (size_t s = 0; s < program->step_count; s++)
        for (int i = 0; i < OPERAND_COUNT; i++)
            planner->lives[program->steps[s].places[i].buffer].last_step = s;
    for (size_t s = 0; s < program->step_count; s++)
        plan_step(planner, s);
    TRY(lay_out_blocks(planner, error));
    for (size_t b = 0; b < program->buffer_count; b++)
        if (planner->lives[b].block)
            program->buffers[b].index = planner->lives[b].block->index;
    return POOLRT_OK;
}

poolrt_status reuse_buffers(struct program *program, size_t device_count, poolrt_error *error)
{
    struct arena arena = {0};
    struct planner planner = {.program = program};
    planner.lives = arena_allocate(&arena, program->buffer_count, sizeof *planner.lives);
    planner.free = arena_allocate(&arena, device_count + 1, sizeof *planner.free);
    planner.blocks = arena_allocate(&arena, program->buffer_count, sizeof *planner.blocks);
    const poolrt_status status = plan_memory(&planner, error);
    arena_free(&arena);
    return status;
}
