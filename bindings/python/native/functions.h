// max_pool2d() and its kin: the whole path from a Python call to a plan's run.
#ifndef POOLRT_PYTHON_FUNCTIONS_H
#define POOLRT_PYTHON_FUNCTIONS_H

#include "bindings/python/native/errors.h"

bool functions_init(PyObject *module);

#endif
