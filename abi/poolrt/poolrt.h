// poolrt: pooling, unpooling, Col2Im and Im2Col on devices that are plugins.
#ifndef POOLRT_POOLRT_H
#define POOLRT_POOLRT_H

#include "aten.h"
#include "graph.h"
#include "onnx.h"
#include "runtime.h"

#endif
