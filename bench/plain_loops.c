// The loop nest that a simple generator writes. All sizes are macros, for three axes each.
#include <math.h>
#include <stdint.h>
#include <string.h>

enum { MAX, AVERAGE, LP, COL2IM };

#ifndef OP // an example, for linters
#define OP MAX
#define OUTER 1
#define INNER 1
#define IMAGE 1, 4, 4
#define WINDOWS 1, 2, 2
#define KERNEL 1, 2, 2
#define STRIDE 1, 2, 2
#define PAD 0, 0, 0
#define DILATION 1, 1, 1
#define INDICES 1
#define COUNT_PADDING 0
#endif

static const int op = OP;
static const int image[] = {IMAGE}, windows[] = {WINDOWS}, kernel[] = {KERNEL};
static const int stride[] = {STRIDE}, pad[] = {PAD}, dilation[] = {DILATION};

#define FOR_EACH(v, sizes)                                                                         \
    for (int v##0 = 0; v##0 < (sizes)[0]; v##0 ++)                                                 \
        for (int v##1 = 0; v##1 < (sizes)[1]; v##1 ++)                                             \
            for (int v##2 = 0; v##2 < (sizes)[2]; v##2 ++)
#define VOLUME(sizes) ((sizes)[0] * (sizes)[1] * (sizes)[2])
#define FLAT(v, sizes) ((v##0 * (sizes)[1] + v##1) * (sizes)[2] + v##2)
#define POSITION(a) (w##a * stride[a] - pad[a] + k##a * dilation[a])
#define IS_REAL(a) (p##a >= 0 && p##a < image[a])

static inline void pool_window(const float *restrict x, float *restrict y,
                               int64_t *restrict indices, int o, int w0, int w1, int w2, int i)
{
    float result = op == MAX ? -INFINITY : 0;
    int count = 0;
    int winner = -1;
    FOR_EACH(k, kernel)
    {
        const int p0 = POSITION(0);
        const int p1 = POSITION(1);
        const int p2 = POSITION(2);
        if (!IS_REAL(0) || !IS_REAL(1) || !IS_REAL(2))
            continue;
        const float value = x[(o * VOLUME(image) + FLAT(p, image)) * INNER + i];
        count++;
        if (op != MAX) {
            result += op == LP ? value * value : value;
        } else if (value > result) {
            result = value;
            winner = (o * INNER + i) * VOLUME(image) + FLAT(p, image);
        }
    }
    const int at = (o * VOLUME(windows) + FLAT(w, windows)) * INNER + i;
    if (op == AVERAGE)
        result /= (float)(COUNT_PADDING ? VOLUME(kernel) : count);
    y[at] = op == LP ? sqrtf(result) : result;
    if (INDICES)
        indices[at] = winner;
}

static void col2im(const float *restrict x, float *restrict y)
{
    memset(y, 0, sizeof *y * OUTER * VOLUME(image));
    for (int o = 0; o < OUTER; o++) {
        FOR_EACH(k, kernel) FOR_EACH(w, windows)
        {
            const int p0 = POSITION(0);
            const int p1 = POSITION(1);
            const int p2 = POSITION(2);
            if (IS_REAL(0) && IS_REAL(1) && IS_REAL(2))
                y[o * VOLUME(image) + FLAT(p, image)] +=
                    x[(o * VOLUME(kernel) + FLAT(k, kernel)) * VOLUME(windows) + FLAT(w, windows)];
        }
    }
}

// Like simple generators, it does not propagate NaN through a max. Lp has p = 2.
void run(const float *restrict x, float *restrict y, int64_t *restrict indices)
{
    if (op == COL2IM) {
        col2im(x, y);
        return;
    }
    for (int o = 0; o < OUTER; o++)
        FOR_EACH(w, windows)
    for (int i = 0; i < INNER; i++)
        pool_window(x, y, indices, o, w0, w1, w2, i);
}
