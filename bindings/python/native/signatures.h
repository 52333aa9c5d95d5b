// The functions' names and parameters, which are those of torch.nn.functional.
#ifndef POOLRT_PYTHON_SIGNATURES_H
#define POOLRT_PYTHON_SIGNATURES_H

#include "bindings/python/native/errors.h"

typedef enum {
    NO_PARAMETER,
    INPUT,
    INDICES,
    NORM_TYPE,
    KERNEL_SIZE,
    STRIDE,
    PADDING,
    DILATION,
    OUTPUT_SIZE,
    CEIL_MODE,
    COUNT_INCLUDE_PAD,
    DIVISOR_OVERRIDE,
    RETURN_INDICES,
    OUT,
    DEVICE,
    LAYOUT,
    PARAMETER_COUNT
} parameter;

enum { MAX_PARAMETERS = 12 };

// The functions that differ only in their number of dimensions.
typedef struct family {
    const char *name; // '?' stands for the number of dimensions
    poolrt_aten_op op;
    bool with_indices;
    int required;                         // how many of the parameters have no default
    int positional;                       // how many may be passed by position
    parameter parameters[MAX_PARAMETERS]; // up to a NO_PARAMETER
    const char *summary;
} family;

typedef struct signature {
    const family *family;
    int32_t dimensions; // 0 for fold and unfold
    char name[40];
    char doc[1024];
} signature;

// A call's arguments by parameter, borrowed; NULL where none was given.
typedef struct arguments {
    PyObject *values[PARAMETER_COUNT];
} arguments;

bool signatures_init(void);

// Fills in the signature with this index, counting from 0; false, with no exception, past the last.
bool signature_at(int index, signature *out_signature);

const char *parameter_name(parameter parameter);

// Matches the arguments of a vectorcall with the parameters.
bool signature_bind(const signature *signature, PyObject *const *values, Py_ssize_t count,
                    PyObject *keywords, arguments *out_arguments);

#endif
