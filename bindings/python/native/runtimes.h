// Plugins and runtimes. poolrt._devices says what a `device` argument stands for.
#ifndef POOLRT_PYTHON_RUNTIMES_H
#define POOLRT_PYTHON_RUNTIMES_H

#include "bindings/python/native/errors.h"

bool runtimes_init(PyObject *module);

// The runtime for a `device` argument, which may be NULL. It lasts as long as the process.
poolrt_runtime *runtime_for(PyObject *device);

// Appends `item`, the result of a call that may have failed, and consumes it. Sets the list to NULL
// on failure; a visitor that has no way to stop then does nothing more.
void append_or_clear(PyObject **list, PyObject *item);

#endif
