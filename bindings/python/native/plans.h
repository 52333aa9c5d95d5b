// Plans for the functions' recent calls, and running any plan.
#ifndef POOLRT_PYTHON_PLANS_H
#define POOLRT_PYTHON_PLANS_H

#include "bindings/python/native/errors.h"

// A model of one call. The caller releases it.
poolrt_model *model_for_call(poolrt_runtime *runtime, const poolrt_aten_call *call);

// Finds or makes the plan for a call. It stays valid while `out_owner`, a new reference, is held.
const poolrt_plan *plan_for_call(poolrt_runtime *runtime, const poolrt_aten_call *call,
                                 const poolrt_tensor *inputs, int input_count,
                                 PyObject **out_owner);

// Runs a plan on a recycled workspace. Other Python threads go on meanwhile, unless `elements`,
// those of the inputs and outputs together, are few.
bool plan_run(const poolrt_plan *plan, const void *const *inputs, void *const *outputs,
              uint64_t elements);

#endif
