// Python's values as the fields of an ATen call. The library checks what they mean.
#ifndef POOLRT_PYTHON_ARGUMENTS_H
#define POOLRT_PYTHON_ARGUMENTS_H

#include "bindings/python/native/signatures.h"

bool arguments_to_call(const signature *signature, const arguments *arguments,
                       poolrt_aten_call *out_call);

bool read_layout(PyObject *object, poolrt_layout *out_layout);

// The arguments that were given, as a dict by name.
PyObject *arguments_to_dict(const arguments *arguments);

static inline bool is_given(PyObject *argument)
{
    return argument && argument != Py_None;
}

#endif
