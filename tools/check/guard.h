// Buffers between inaccessible pages, so that a stray access is a crash that can be named.
#ifndef POOLRT_CHECK_GUARD_H
#define POOLRT_CHECK_GUARD_H

#include "tools/command.h"

// A buffer touches one guard or the other; only its bytes' own alignment is kept.
typedef enum guard_side { GUARD_END, GUARD_START } guard_side;

// The buffer lives until guards_release(). `name` is a constant such as "the output".
poolrt_status guard_allocate(const char *name, size_t bytes, guard_side side, void **out_buffer,
                             poolrt_error *error);
// Makes the buffer that was allocated last read-only.
void guard_protect_last(void);
void guards_release(void);

// Says which buffer an access at `address` missed, if any. Safe in a signal handler.
bool guards_explain(const void *address, poolrt_error *out_explanation);

#endif
