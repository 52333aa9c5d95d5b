// The first half of a preprocessor: it follows the project's #includes and settles each conditional
// that it can. Macros are not replaced, so the text stays as it was written.
#ifndef POOLRT_EMIT_EXPAND_H
#define POOLRT_EMIT_EXPAND_H

#include "tools/emit/condition.h"

typedef struct source {
    const char *path; // from the project's root
    const char *text;
} source;

// The files that the build embedded, up to a NULL path.
extern const source sources[];

// In the result, "#line N" says that what follows is from sources[N]. Adds to `macros`.
const char *expand(const char *text, const macro **macros, struct obstack *memory);

#endif
