// Col2Im, for which oneDNN has no primitive, as reorders that add into the image.
//
// Along each axis the taps fall into runs that no two blocks share a position of. One reorder
// moves one run per axis, for all blocks at once: a single reorder where blocks do not overlap.
#include "program.h"

#include <poolrt/window.h>

#include <inttypes.h>

// Views of taps and windows for each axis, the last axis first, and then of `outer`.
typedef struct piece {
    onednn_view columns;
    onednn_view image;
} piece;

// No position gets more terms than this.
static int64_t most_terms(const poolrt_op *op)
{
    int64_t terms = 1;
    for (int64_t a = 0; a < op->axis_count; a++) {
        const poolrt_axis *axis = &op->axes[a];
        int64_t blocks = (axis->kernel - 1) * axis->dilation / axis->stride + 1;
        blocks = blocks < axis->kernel ? blocks : axis->kernel;
        terms *= blocks < axis->windows ? blocks : axis->windows;
    }
    return terms;
}

// How many taps from `first` on fit in one stride and are real in the same windows.
static int64_t run_length(const poolrt_axis *axis, int64_t first)
{
    const poolrt_range windows = poolrt_windows_with_tap(axis, first);
    int64_t length = 1;
    for (; first + length < axis->kernel; length++) {
        const poolrt_range next = poolrt_windows_with_tap(axis, first + length);
        if (next.begin != windows.begin || next.end != windows.end ||
            (windows.end - windows.begin > 1 && length * axis->dilation >= axis->stride))
            break;
    }
    return length;
}

static void add_axis(piece *self, int64_t count, int64_t column_stride, int64_t image_stride)
{
    const int axis = self->image.rank++;
    self->columns.rank++;
    self->columns.shape[axis] = self->image.shape[axis] = count;
    self->columns.strides[axis] = column_stride;
    self->image.strides[axis] = image_stride;
}

// The elements from one position, tap or window to the next, along an axis.
typedef struct pitches {
    int64_t position;
    int64_t tap;
    int64_t window;
} pitches;

typedef struct planner {
    onednn_program *program;
    const poolrt_op *op;
    bool adds;
    int64_t moved; // elements of the pieces so far
} planner;

static poolrt_status add_piece(planner *self, piece part, pitches pitch, poolrt_error *reason)
{
    add_axis(&part, self->op->outer, pitch.tap, pitch.position);
    self->moved += onednn_view_size(&part.image);
    return onednn_add_copy(self->program, part.columns, part.image, self->adds, reason);
}

// Appends every piece that agrees with `part` on the axes after `a`.
static poolrt_status add_pieces(planner *self, const piece *part, int64_t a, pitches pitch,
                                poolrt_error *reason)
{
    if (a < 0)
        return add_piece(self, *part, pitch, reason);
    const poolrt_axis *axis = &self->op->axes[a];
    const pitches outward = {pitch.position * axis->image, pitch.tap * axis->kernel,
                             pitch.window * axis->windows};
    poolrt_status status = POOLRT_OK;
    for (int64_t tap = 0, length = 0; tap < axis->kernel && !status; tap += length) {
        length = run_length(axis, tap);
        const poolrt_range windows = poolrt_windows_with_tap(axis, tap);
        const int64_t count = windows.end - windows.begin;
        if (count == 0)
            continue;
        piece run = *part;
        run.columns.offset += tap * pitch.tap + windows.begin * pitch.window;
        run.image.offset += poolrt_tap_position(axis, windows.begin, tap) * pitch.position;
        add_axis(&run, length, pitch.tap, length > 1 ? axis->dilation * pitch.position : 0);
        add_axis(&run, count, pitch.window, count > 1 ? axis->stride * pitch.position : 0);
        status = add_pieces(self, &run, a - 1, outward, reason);
    }
    return status;
}

poolrt_status onednn_plan_col2im(onednn_program *program, const poolrt_op *op, poolrt_error *reason)
{
    const int64_t terms = most_terms(op);
    if (terms > 1 && op->dtype != POOLRT_FLOAT32)
        return poolrt_fail(reason, POOLRT_UNSUPPORTED, "oneDNN's integer sums saturate");
    if (terms > ONEDNN_MAX_TERMS)
        return poolrt_fail(reason, POOLRT_UNSUPPORTED,
                           "oneDNN's sums are accurate up to %d overlaps, not %" PRId64,
                           ONEDNN_MAX_TERMS, terms);
    planner self = {program, op, .adds = terms > 1};
    const piece whole = {.columns.area = AREA_INPUT, .image.area = AREA_OUTPUT};
    const poolrt_status status = add_pieces(&self, &whole, op->axis_count - 1,
                                            (pitches){1, poolrt_op_window_count(op), 1}, reason);
    program->clears_output = self.adds || self.moved < op->outer * poolrt_op_image_size(op);
    (void)snprintf(program->implementation.name, sizeof program->implementation, "%d reorder%s",
                   program->step_count, program->step_count == 1 ? "" : "s");
    return status;
}
