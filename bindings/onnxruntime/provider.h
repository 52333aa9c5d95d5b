// The execution provider of one session.
#ifndef POOLRT_ORT_PROVIDER_H
#define POOLRT_ORT_PROVIDER_H

#include "bindings/onnxruntime/api.h"

// Reads the options that start with "ep.poolrt.", and opens the devices that they name.
OrtStatus *provider_create(const OrtSessionOptions *session_options, const OrtLogger *logger,
                           OrtEp **out_ep);
void provider_release(OrtEp *ep);

#endif
