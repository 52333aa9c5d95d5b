// NumPy's .npy format, versions 1 to 3, in memory.
#ifndef POOLRT_TOOLS_NPY_H
#define POOLRT_TOOLS_NPY_H

#include <poolrt/graph.h>

enum { NPY_MAX_HEADER = 512 };

// `bytes` is a whole file, aligned as by malloc(). The tensor's data lies in it, and may have been
// moved or byte-swapped there. Fortran order becomes strides.
poolrt_status npy_parse(void *bytes, size_t size, poolrt_tensor *out_tensor, poolrt_error *error);

// Writes what precedes the data of a dense, row-major tensor, and returns its size.
size_t npy_header(const poolrt_tensor *tensor, char header[NPY_MAX_HEADER]);

#endif
