// The shape rules, against sliding the window step by step.
#include "tests/graph/support.h"

static struct window random_window(void)
{
    const struct window_axis axis = {random_between(1, 5), random_between(1, 4),
                                     random_between(1, 3), random_between(0, 5),
                                     random_between(0, 5), POOLRT_DYNAMIC};
    return (struct window){.kind = POOLRT_MAX_POOL,
                           .axis_count = 1,
                           .ceil_mode = random_between(0, 1),
                           .axes = {axis}};
}

static int64_t slide(const struct window *window, int64_t image)
{
    const struct window_axis *axis = window->axes;
    const int64_t span = (axis->kernel - 1) * axis->dilation + 1;
    const int64_t end = axis->pad_begin + image + axis->pad_end;
    const int64_t overhang = window->ceil_mode ? axis->stride - 1 : 0;
    int64_t count = -20;
    while (count * axis->stride + span <= end + overhang)
        count++;
    return count - (window->ceil_mode && (count - 1) * axis->stride >= axis->pad_begin + image);
}

static void explicit_padding(void)
{
    for (int i = 0; i < 5000; i++) {
        struct window window = random_window();
        window.refuses_empty = random_between(0, 1);
        const int64_t image = random_between(1, 12);
        const int64_t expected = slide(&window, image);
        poolrt_axis axis;
        const poolrt_status status = window_resolve_axis(&window, 0, image, &axis, &problem);
        if (expected < window.refuses_empty) {
            REFUSED(status, POOLRT_INVALID, "would have size");
        } else {
            CU_ASSERT(status == POOLRT_OK && axis.windows == expected);
        }
    }
}

static void same_padding_is_the_least_that_fits(void)
{
    for (int i = 0; i < 2000; i++) {
        struct window window = random_window();
        window.padding = random_between(0, 1) ? PADDING_SAME_UPPER : PADDING_SAME_LOWER;
        const int64_t image = random_between(1, 12);
        poolrt_axis axis;
        OK(window_resolve_axis(&window, 0, image, &axis, &problem));

        struct window_axis *pads = window.axes;
        pads->pad_begin = pads->pad_end = 0;
        window.ceil_mode = false;
        for (bool last = window.padding == PADDING_SAME_UPPER;
             slide(&window, image) * pads->stride < image; last = !last)
            ++*(last ? &pads->pad_end : &pads->pad_begin);
        CU_ASSERT_EQUAL(axis.windows, slide(&window, image));
        CU_ASSERT(axis.pad_begin == pads->pad_begin && axis.pad_end == pads->pad_end);
    }
}

static void valid_padding_ignores_ceil_mode(void)
{
    const struct window window = {.kind = POOLRT_MAX_POOL,
                                  .axis_count = 1,
                                  .ceil_mode = true,
                                  .padding = PADDING_VALID,
                                  .axes = {{.kernel = 2, .stride = 2, .dilation = 1}}};
    poolrt_axis axis;
    OK(window_resolve_axis(&window, 0, 5, &axis, &problem));
    CU_ASSERT_EQUAL(axis.windows, 2);
}

UNIT_MAIN(UNIT(explicit_padding), UNIT(same_padding_is_the_least_that_fits),
          UNIT(valid_padding_ignores_ceil_mode))
