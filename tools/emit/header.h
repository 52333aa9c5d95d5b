// A planned model as the text of a C header.
#ifndef POOLRT_EMIT_HEADER_H
#define POOLRT_EMIT_HEADER_H

#include "tools/emit/token.h"
#include "tools/session.h"

// Appends the header to `text`. An input that has data is one whose values the plan depends on.
poolrt_status header_write(const session *session, const char *name, struct obstack *text,
                           poolrt_error *error);

#endif
