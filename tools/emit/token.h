// C source as tokens, and the memory that emit-c builds its text and its lists in.
#ifndef POOLRT_EMIT_TOKEN_H
#define POOLRT_EMIT_TOKEN_H

#include <obstack.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

// An obstack that runs out of memory says so and exits.
#define obstack_chunk_alloc malloc
#define obstack_chunk_free free

typedef enum token_kind {
    TOKEN_END,
    TOKEN_NEWLINE,
    TOKEN_BLANK, // spaces, a comment or an escaped newline
    TOKEN_NAME,
    TOKEN_NUMBER,
    TOKEN_OTHER,
} token_kind;

typedef struct token {
    token_kind kind;
    const char *begin;
    const char *end;
} token;

token token_at(const char *text);
// The first from `text` on that is not blank. It may be a newline.
token token_from(const char *text);
// Just past the next newline that is not escaped.
const char *line_end(const char *text);

static inline size_t token_length(token word)
{
    return (size_t)(word.end - word.begin);
}

bool token_is(token word, const char *text);
bool tokens_match(token a, token b);

void text_append(struct obstack *text, const char *begin, const char *end);
// Ends the text that has been growing. It lives as long as the obstack.
const char *text_finish(struct obstack *text);
void *keep_copy(struct obstack *memory, const void *value, size_t size);
__attribute__((format(printf, 2, 3))) const char *keep_format(struct obstack *memory,
                                                              const char *format, ...);

#endif
