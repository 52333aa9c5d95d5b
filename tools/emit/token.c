#include "tools/emit/token.h"

#include <ctype.h>
#include <stdarg.h>
#include <string.h>

static const char *name_end(const char *text)
{
    while (isalnum((unsigned char)*text) || *text == '_')
        text++;
    return text;
}

static const char *number_end(const char *text)
{
    char *suffix;
    (void)strtod(text, &suffix);
    return name_end(suffix);
}

static const char *quote_end(const char *text)
{
    const char quote = *text++;
    while (*text != quote)
        text += *text == '\\' ? 2 : 1;
    return text + 1;
}

static bool is_two_characters(const char *text)
{
    static const char *const pairs[] = {"->", "&&", "||", "==", "!=", "<=", ">=", "<<", ">>"};
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
        if (text[0] == pairs[i][0] && text[1] == pairs[i][1])
            return true;
    return false;
}

token token_at(const char *text)
{
    switch (*text) {
    case '\0': return (token){TOKEN_END, text, text};
    case '\n': return (token){TOKEN_NEWLINE, text, text + 1};
    case ' ': return (token){TOKEN_BLANK, text, text + strspn(text, " ")};
    case '\\': return (token){TOKEN_BLANK, text, text + 2};
    case '"':
    case '\'': return (token){TOKEN_OTHER, text, quote_end(text)};
    default: break;
    }
    if (text[0] == '/' && text[1] == '/')
        return (token){TOKEN_BLANK, text, strchrnul(text, '\n')};
    if (text[0] == '/' && text[1] == '*')
        return (token){TOKEN_BLANK, text, strstr(text + 2, "*/") + 2};
    if (isdigit((unsigned char)*text))
        return (token){TOKEN_NUMBER, text, number_end(text)};
    if (isalpha((unsigned char)*text) || *text == '_')
        return (token){TOKEN_NAME, text, name_end(text)};
    return (token){TOKEN_OTHER, text, text + (is_two_characters(text) ? 2 : 1)};
}

token token_from(const char *text)
{
    token word = token_at(text);
    while (word.kind == TOKEN_BLANK)
        word = token_at(word.end);
    return word;
}

const char *line_end(const char *text)
{
    token word = token_at(text);
    while (word.kind != TOKEN_NEWLINE && word.kind != TOKEN_END)
        word = token_at(word.end);
    return word.end;
}

bool token_is(token word, const char *text)
{
    return tokens_match(word, (token){word.kind, text, text + strlen(text)});
}

bool tokens_match(token a, token b)
{
    return token_length(a) == token_length(b) && memcmp(a.begin, b.begin, token_length(a)) == 0;
}

void text_append(struct obstack *text, const char *begin, const char *end)
{
    obstack_grow(text, begin, end - begin);
}

// glibc's macro aligns by arithmetic on a null pointer.
__attribute__((no_sanitize("pointer-overflow"))) static void *finish(struct obstack *memory)
{
    return obstack_finish(memory);
}

const char *text_finish(struct obstack *text)
{
    obstack_1grow(text, '\0');
    return finish(text);
}

void *keep_copy(struct obstack *memory, const void *value, size_t size)
{
    obstack_grow(memory, value, size);
    return finish(memory);
}

const char *keep_format(struct obstack *memory, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    obstack_vprintf(memory, format, arguments);
    va_end(arguments);
    return text_finish(memory);
}
