// The part of some embedded source that other code needs, with a prefix on each name it defines.
#ifndef POOLRT_EMIT_EXCERPT_H
#define POOLRT_EMIT_EXCERPT_H

#include "tools/emit/expand.h"

typedef struct excerpt {
    const char *prefix; // written in capitals before a name that begins with one
    const macro *macros;
    const struct symbol *symbols;
    struct item *items;
} excerpt;

// Expands `text`, which sees the names and macros of `outer` (or NULL). At first nothing is needed.
excerpt *excerpt_create(const char *text, const char *prefix, const excerpt *outer,
                        struct obstack *memory);

// Marks as needed what `code` refers to, directly or not.
void excerpt_need(const excerpt *scope, const char *code);

// Appends the definitions that are needed.
void excerpt_write(const excerpt *scope, struct obstack *text);

// Appends `code`, in which names get their prefixes.
void excerpt_write_code(const excerpt *scope, const char *code, struct obstack *text);

#endif
