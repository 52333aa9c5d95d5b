// The value of an #if, as far as it is known before the user's compiler and its flags are.
#ifndef POOLRT_EMIT_CONDITION_H
#define POOLRT_EMIT_CONDITION_H

#include "tools/emit/token.h"

// A list, with the latest definition first.
typedef struct macro {
    const struct macro *earlier;
    token name;
    const char *body; // up to the end of its line; NULL if the compiler decides
} macro;

typedef struct outcome {
    bool known;
    long value;
} outcome;

const macro *macro_find(const macro *macros, token name);

// A name that is not listed is undefined, unless it begins with '_' as the compiler's own do.
outcome condition_defined(const macro *macros, token name);

// Of the expression that takes up the rest of the line.
outcome condition_value(const macro *macros, const char *text);

#endif
