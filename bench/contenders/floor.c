// The memory floor: read the inputs and write the outputs once, and compute nothing.
#include <stddef.h>
#include <stdint.h>

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

typedef uint64_t vector __attribute__((vector_size(VECTOR_BYTES)));

typedef struct stream {
    vector *data;
    size_t step; // vectors per piece
    size_t count;
} stream;

// The job is global so that the timed call has no arguments for Python to convert.
static stream streams[3];
static size_t stream_count, input_count, piece_count;
static int thread_count;

// `buffers` are the inputs, then the outputs. They are walked side by side, in `pieces` steps.
void floor_prepare(void *const *buffers, const size_t *bytes, int count, int inputs, int pieces,
                   int threads)
{
    stream_count = count;
    input_count = inputs;
    piece_count = pieces;
    thread_count = threads;
    for (int i = 0; i < count; i++) {
        size_t vectors = bytes[i] / VECTOR_BYTES;
        streams[i] = (stream){buffers[i], (vectors + pieces - 1) / pieces, vectors};
    }
}

static void move_pieces(size_t first, size_t last)
{
    vector seen = {0};
    for (size_t piece = first; piece < last; piece++) {
        for (size_t s = 0; s < stream_count; s++) {
            volatile vector *data = streams[s].data;
            size_t begin = piece * streams[s].step;
            size_t end = begin + streams[s].step;
            if (end > streams[s].count)
                end = streams[s].count;
            if (s < input_count) {
#pragma GCC unroll 4
                for (size_t i = begin; i < end; i++)
                    seen = data[i];
            } else {
#pragma GCC unroll 4
                for (size_t i = begin; i < end; i++)
                    data[i] = seen;
            }
        }
    }
}

void floor_run(void)
{
    if (thread_count == 1) {
        move_pieces(0, piece_count);
        return;
    }
#pragma omp parallel for num_threads(thread_count)
    for (int t = 0; t < thread_count; t++)
        move_pieces(piece_count * t / thread_count, piece_count * (t + 1) / thread_count);
}
