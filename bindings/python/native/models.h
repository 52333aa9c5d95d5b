// ONNX graphs and their models, in capsules, for poolrt.Model.
#ifndef POOLRT_PYTHON_MODELS_H
#define POOLRT_PYTHON_MODELS_H

#include "bindings/python/native/errors.h"

bool models_init(PyObject *module);

// The capability query: a list with a tuple for each node.
PyObject *model_placements(poolrt_model *model, const poolrt_tensor *inputs);

#endif
