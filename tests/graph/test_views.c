// Random views, checked element by element against plain index arithmetic.
#include "graph/copy.h"
#include "tests/graph/support.h"

#include <stdlib.h>
#include <string.h>

static int64_t place_of(const struct view *view, int64_t flat)
{
    return view->offset + offset_of(view->rank, view->shape, view->strides, flat);
}

static struct view random_shape(int64_t most_elements)
{
    static const poolrt_dtype dtypes[] = {POOLRT_INT8, POOLRT_INT16, POOLRT_INT32, POOLRT_INT64};
    struct view view = {.dtype = dtypes[random_between(0, 3)], .rank = (int)random_between(0, 5)};
    for (int a = 0; a < view.rank; a++) {
        const int64_t wanted = random_between(1, random_between(0, 1) ? 4 : 150);
        view.shape[a] = wanted <= most_elements ? wanted : most_elements;
        most_elements /= view.shape[a];
    }
    return view;
}

// Lays the axes out in any order, some backwards or with gaps. Returns the buffer's bytes.
static size_t scatter(struct view *view)
{
    int64_t order[POOLRT_MAX_RANK];
    random_order(order, view->rank);
    int64_t span = 1;
    view->offset = 0;
    for (int i = 0; i < view->rank; i++) {
        const int a = (int)order[i];
        view->strides[a] = span * (random_between(0, 5) ? 1 : random_between(2, 3));
        span = view->strides[a] * view->shape[a];
        if (!random_between(0, 5))
            view_slice(view, a, view->shape[a] - 1, view->shape[a], -1);
    }
    return (size_t)span * poolrt_dtype_size(view->dtype);
}

static void check_copy(struct view from)
{
    struct view to = from;
    const int64_t size = (int64_t)poolrt_dtype_size(from.dtype);
    const size_t from_bytes = scatter(&from);
    const size_t to_bytes = scatter(&to);
    if (from.rank && !random_between(0, 5))
        from.strides[random_between(0, from.rank - 1)] = 0;
    unsigned char *source = malloc(from_bytes);
    char *actual = calloc(1, to_bytes);
    char *expected = calloc(1, to_bytes);
    for (size_t i = 0; i < from_bytes; i++)
        source[i] = (unsigned char)(1 + i % 251);
    for (int64_t i = 0; i < view_elements(&from); i++)
        memcpy(expected + place_of(&to, i) * size, source + place_of(&from, i) * size,
               (size_t)size);

    const struct copy copy = copy_between(&from, &to);
    const uint32_t parts = (uint32_t)random_between(1, 3);
    for (uint32_t part = 0; part < parts; part++)
        copy_run(&copy, source + from.offset * size, actual + to.offset * size, part, parts);
    CU_ASSERT(!memcmp(actual, expected, to_bytes));
    free(source);
    free(actual);
    free(expected);
}

static void copies_move_exactly_their_elements(void)
{
    for (int i = 0; i < 1500; i++)
        check_copy(random_shape(12000));
}

static void a_dense_copy_is_one_run(void)
{
    struct view view;
    OK(view_of_tensor(&FLOATS(2, 1, 3, 4), &view, &problem));
    const struct copy copy = copy_between(&view, &view);
    CU_ASSERT(copy.rank == 2 && copy.axes[0].count == 1 && copy.axes[1].count == 24);
}

// Whether some strides give `shape` the same elements: the only candidates are the first steps.
static bool has_strides(const struct view *view, const struct view *shape)
{
    struct view candidate = *shape;
    view_set_dense_strides(&candidate);
    candidate.offset = view->offset;
    for (int a = 0; a < shape->rank; a++)
        candidate.strides[a] = place_of(view, candidate.strides[a]) - view->offset;
    for (int64_t i = 0; i < view_elements(view); i++)
        if (place_of(&candidate, i) != place_of(view, i))
            return false;
    return true;
}

static void reshapes_are_views_wherever_they_can_be(void)
{
    for (int i = 0; i < 5000; i++) {
        struct view view = random_shape(100);
        scatter(&view);
        struct view shape = {.rank = (int)random_between(1, 5)};
        shape.shape[0] = view_elements(&view);
        for (int a = 1; a < shape.rank; a++) {
            for (shape.shape[a] = random_between(1, 6); shape.shape[0] % shape.shape[a];)
                shape.shape[a]--;
            shape.shape[0] /= shape.shape[a];
        }
        struct view reshaped = view;
        CU_ASSERT_EQUAL(view_try_reshape(&reshaped, shape.rank, shape.shape),
                        has_strides(&view, &shape));
        for (int64_t e = 0; e < view_elements(&view); e++)
            CU_ASSERT_EQUAL(place_of(&reshaped, e), place_of(&view, e));
    }
}

static void strides_that_overflow_are_refused(void)
{
    poolrt_tensor tensor = FLOATS(1, 4);
    tensor.strided = 1;
    tensor.strides[0] = INT64_MAX;
    struct view view;
    OK(view_of_tensor(&tensor, &view, &problem));
    tensor.strides[1] = INT64_MIN;
    REFUSED(view_of_tensor(&tensor, &view, &problem), POOLRT_INVALID, "of axis 1");
}

UNIT_MAIN(UNIT(copies_move_exactly_their_elements), UNIT(a_dense_copy_is_one_run),
          UNIT(reshapes_are_views_wherever_they_can_be), UNIT(strides_that_overflow_are_refused))
