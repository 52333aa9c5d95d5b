// Python's arrays as poolrt tensors, and back.
#ifndef POOLRT_PYTHON_ARRAYS_H
#define POOLRT_PYTHON_ARRAYS_H

#include "bindings/python/native/errors.h"

typedef enum { ARRAY_READ, ARRAY_WRITE } array_access;

bool arrays_init(void);

// Whether this is a PyTorch tensor, or something that stands in for one.
bool array_is_torch(PyObject *object);

// Describes a NumPy array, a PyTorch tensor or a DLPack producer, which messages call `name`.
// Returns the object that keeps the memory alive.
PyObject *array_view(PyObject *object, const char *name, array_access access,
                     poolrt_tensor *out_tensor);

// An uninitialised PyTorch tensor or NumPy array with the type, shape and strides of `form`.
PyObject *array_new(bool torch, const poolrt_tensor *form, void **out_data);

// Checks the rank against the library's limit, and sets it.
bool set_rank(poolrt_tensor *tensor, const char *name, Py_ssize_t rank);

static inline uint64_t element_count(const poolrt_tensor *tensor)
{
    uint64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= (uint64_t)tensor->shape[axis];
    return count;
}

// The strides in elements, whether or not the tensor spells them out.
void get_strides(const poolrt_tensor *tensor, int64_t *out_strides);

// Between C's integers and a tuple of them, which has `count` items.
PyObject *integers_to_tuple(const int64_t *values, int count);
bool integers_from_tuple(PyObject *tuple, int count, int64_t *out_values);

#endif
