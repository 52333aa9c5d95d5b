// The contract between the plans and the kernels.
//
// plans/ cuts an op into tiles and describes the work on each as a few loop nests; it knows no
// element type and no instruction set. kernels/ runs those nests, and is compiled once for each
// reduction, element type and SIMD level: an instance. Both are static functions, valid as C11 and
// as C++, that allocate nothing and call no host function.
#ifndef POOLRT_NATIVE_INSTANCE_H
#define POOLRT_NATIVE_INSTANCE_H

#include <poolrt/window.h>

#include <stdbool.h>

#define REDUCE_MAX 1
#define REDUCE_ARGMAX 2 // max with indices
#define REDUCE_MEAN 3
#define REDUCE_SQUARE 4  // L2 in float32
#define REDUCE_POWER 5   // any other Lp with a finite p
#define REDUCE_EXTREME 6 // Lp with an infinite p
#define REDUCE_COLUMNS 7 // Col2Im; on unsigned integers also Im2Col and unpooling
#define REDUCE_COLUMNS_IN_DOUBLE 8
// Right only where the input has no NaN; see nan_watch.h.
#define REDUCE_HASTY_MAX 9
#define REDUCE_HASTY_ARGMAX 10

enum {
    WIDEST_VECTOR = 64,    // bytes
    PREFETCH_BYTES = 2048, // what main memory delivers while it is waited for
    NEST_DEPTH = 3,
    MAX_LANE_STRIDE = 4,
    FEW_TAPS = 32,
    MOST_FLOAT32_TERMS = 128, // added in turn, that many stay within the promised error
    MAX_LISTED_TAPS = MOST_FLOAT32_TERMS,
    MOST_GATHERED = 128, // taps of an element, counting one more along the columns
    MOST_HELD_TAPS = 5,
    WAYS = 4, // vectors that go through the taps in step, each hiding the latency of the others
    LONGEST_DOUBLED = 2 * WAYS, // vectors
    WIDEST_STRIP = 2 * WAYS,    // vectors of input at stride 2; at any other, WAYS
};

// One level of a loop nest. Steps, like all sizes here, count elements.
typedef struct nest_loop {
    int64_t count;
    int64_t source;
    int64_t target;
    int64_t aside; // through the indices' values, or through the table of divisors
} nest_loop;

// The taps of a window along one axis.
typedef struct tap_run {
    int64_t count;
    int64_t source;
    int64_t index;
} tap_run;

// One more axis for a sweep, along which its window slides, padding included. The source is at
// position 0 and the target at the first window.
typedef struct slide {
    poolrt_axis axis;
    poolrt_range windows;
    int64_t source_step;
    int64_t target_step;
    const char *divisors; // a lane for each of those windows, or NULL
    char *scratch;        // for a sweep, WAYS vectors for each tap
} slide;

// The one operation that all pooling is made of. At each point of the nest:
//
//     target[j] = reduction over the taps of source[j * stride + tap]        for j < width
//
// Every tap is real: the plans leave padding out, or spell it out in scratch memory.
typedef struct sweep {
    const poolrt_op *op;
    const char *source;
    const char *source_end; // vectors read ahead, but never past this
    char *target;
    int64_t *indices; // laid out like the target
    nest_loop loops[NEST_DEPTH];
    int64_t width;
    int64_t stride; // at most MAX_LANE_STRIDE, and 1 where a vector is one lane
    int64_t ahead;  // how many bytes ahead to prefetch, or 0

    int tap_axes;    // of `taps`; with none, the window is empty
    int listed_taps; // or, in place of the axes, any few `tap_offsets`
    tap_run *taps;
    const int64_t *tap_offsets;
    const slide *along; // or NULL; its stride or dilation is 1

    int64_t aside;      // the index of the first tap of the first window, or where in `divisors`
    int64_t lane_aside; // the step of that from one j to the next
    double divisor;
    const char *divisors; // lanes that multiply `divisor`, or NULL

    bool from_input;  // the source holds elements, not the lanes that scratch memory holds
    bool to_output;   // likewise the target
    bool from_memory; // the input is too large for any cache
    bool divides;     // the totals are finished, by the divisor or a root
    bool folded;      // width is 1, and the lanes span the last tap axis, which is contiguous
    bool lists_many;  // more than FEW_TAPS are added in turn, if a list holds them
    bool adapts;      // the windows of `along` are adaptive, and the outermost loop has one turn
} sweep;

// The windows that rolls are compiled for: kernel, stride, dilation and lead. Loads start that far
// into the window, so they are aligned if the rows are, and the lead is the padding.
// clang-format off
#define ROLL_SHAPES(f) \
    f(2, 1, 1, 0) f(3, 1, 1, 0) f(3, 1, 1, 1) f(3, 1, 2, 0) f(3, 1, 2, 2) f(5, 1, 1, 2) \
    f(2, 2, 1, 0) f(3, 2, 1, 0) f(3, 2, 1, 1) f(3, 3, 1, 0) f(4, 4, 1, 0)
// clang-format on
#define ROLL_SHAPE(kernel, stride, dilation, lead)                                                 \
    ((kernel) << 12 | (stride) << 8 | (dilation) << 4 | (lead))

// A sweep from the input to the output whose window also has taps along the lanes, padding
// included. The source is the lead into the first window, and may lie outside the tensor.
typedef struct roll {
    sweep rows; // its outermost loop has one turn
    int shape;
    int64_t kernel;
    int64_t stride;
    poolrt_range real;  // the positions, counted from the source, that windows need and are real
    const char *tensor; // vectors read behind, but never before this
} roll;

// Rows of `width` elements, one at each point of a nest.
typedef struct row_set {
    const char *source;
    const char *source_end;
    char *target;
    nest_loop loops[NEST_DEPTH];
    int64_t width;
    bool prefetches;
} row_set;

// Rows of Col2Im's image, each element the sum of its taps. The source is the columns, at window 0.
typedef struct gather {
    row_set image;          // its outermost loop is unused
    poolrt_axis columns;    // stride or dilation is 1
    int64_t first_position; // of the rows, over the stride
    int64_t tap_step;
    const char *tensor; // vectors read behind, but never before this
    int row_taps;       // along the other axes
    const int64_t *row_offsets;
} gather;

// An instance has the functions of its own reduction only.
typedef struct instance {
    int lanes;
    int lane_bytes;
    void (*run_sweep)(const sweep *work);
    void (*fill_lanes)(char *target, int64_t count, double value);

    // Fast paths, which are NULL where they are not worth their code.
    void (*run_roll)(const roll *work);
    // From the input to the output. The slide may have both a stride of 2 and dilation; its scratch
    // memory holds WAYS times the width for each position that a window spans.
    void (*run_ring)(const sweep *work);
    void (*double_up)(char *target, const char *source, int64_t count, int64_t kernel,
                      const char *upcoming);

    // Fast paths whose window also slides down the rows; only the innermost loop has turns.
    //
    // Any kernel up to LONGEST_DOUBLED, with no lead. Scratch memory holds three rows more than the
    // window is tall.
    void (*run_wide_roll)(const roll *work, int64_t row_bytes);
    // Whole planes that keep their size. Scratch memory holds two, each with two vectors more.
    void (*run_flat)(const roll *work);
    // Square windows on whole rows.
    void (*run_strips)(const roll *work);

    void (*gather_rows)(const gather *work); // may be NULL
    // Adds elements to lanes, and may rewrite a vector's worth past each target row.
    void (*add_rows)(const row_set *rows);
    // Copies elements; with no source, writes zeros.
    void (*copy_rows)(const row_set *rows);
    // element[x] <-> lane[x % phases * phase_step + x / phases], for each x of a row.
    void (*interleave)(const row_set *rows, int64_t phases, int64_t phase_step);
    void (*deinterleave)(const row_set *rows, int64_t phases, int64_t phase_step);
} instance;

// For the tables, which C++11 cannot fill by name.
#define NO_FAST_PATHS NULL, NULL, NULL, NULL, NULL, NULL
#define NO_POOL_KERNELS NULL, NULL, NO_FAST_PATHS
#define NO_COLUMN_KERNELS NULL, NULL, NULL, NULL, NULL

#define INLINE static inline __attribute__((always_inline))
#define OUT_OF_LINE static __attribute__((noinline, unused))

static inline int64_t lesser(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t greater(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t divide_up(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

static inline int64_t round_up(int64_t a, int64_t multiple)
{
    return divide_up(a, multiple) * multiple;
}

#endif
