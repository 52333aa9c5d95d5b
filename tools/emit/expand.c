#include "tools/emit/expand.h"

#include <string.h>

typedef struct expansion {
    struct obstack *memory;
    struct obstack text;
    const macro *macros;
    const source *file; // or NULL
} expansion;

// Whether the compiler will see some lines.
typedef enum fate { DROPPED, POSSIBLE, CERTAIN } fate;

static const char *expand_lines(expansion *job, const char *line, fate lines);

// The word after a line's '#', or no token.
static token directive_of(const char *line)
{
    return *line == '#' ? token_from(line + 1) : (token){TOKEN_END, line, line};
}

static void define(expansion *job, token name, fate lines)
{
    const macro defined = {job->macros, name, lines == CERTAIN ? name.end : NULL};
    job->macros = keep_copy(job->memory, &defined, sizeof defined);
}

// Looks for `name` in a folder, which is the first `length` characters of a path.
static const source *find_in(const char *folder, size_t length, token name)
{
    for (; length > 0 && strncmp(name.begin, "../", 3) == 0; name.begin += 3)
        for (length--; length > 0 && folder[length - 1] != '/';)
            length--;
    for (const source *file = sources; file->path; file++)
        if (strncmp(file->path, folder, length) == 0 && token_is(name, file->path + length))
            return file;
    return NULL;
}

static const source *find_source(const source *from, token quoted)
{
    const token name = {TOKEN_OTHER, quoted.begin + 1, quoted.end - 1};
    if (*quoted.begin == '<')
        return find_in("abi/", strlen("abi/"), name);
    const source *beside =
        from ? find_in(from->path, (size_t)(strrchr(from->path, '/') + 1 - from->path), name)
             : NULL;
    return beside ? beside : find_in("", 0, name);
}

static void enter(expansion *job, const source *file)
{
    job->file = file;
    if (file)
        obstack_printf(&job->text, "#line %td\n", file - sources);
}

static void include(expansion *job, const char *line, fate lines)
{
    token quoted = token_from(directive_of(line).end);
    quoted.end = strpbrk(quoted.begin + 1, "\">") + 1;
    const source *from = job->file;
    const source *file = find_source(from, quoted);
    if (file) {
        enter(job, file);
        expand_lines(job, file->text, lines);
        enter(job, from);
        return;
    }
    // A system header is listed like a macro, so that it is included once.
    const macro *earlier = macro_find(job->macros, quoted);
    if (!earlier || !earlier->body)
        text_append(&job->text, line, line_end(line));
    define(job, quoted, earlier && earlier->body ? CERTAIN : lines);
}

static outcome branch_outcome(const expansion *job, token directive)
{
    if (token_is(directive, "else"))
        return (outcome){true, 1};
    if (token_is(directive, "if") || token_is(directive, "elif"))
        return condition_value(job->macros, directive.end);
    const outcome defined = condition_defined(job->macros, token_from(directive.end));
    return (outcome){defined.known, token_is(directive, "ifdef") == defined.value};
}

// From an #if to past its #endif.
static const char *expand_conditional(expansion *job, const char *line, fate lines)
{
    bool is_settled = lines == DROPPED; // no further branch can be taken
    bool is_open = false;               // the result has an #if
    for (token word; word = directive_of(line), !token_is(word, "endif");) {
        const outcome taken = is_settled ? (outcome){true, 0} : branch_outcome(job, word);
        if (!taken.known) {
            const bool comes_first = !is_open && token_is(word, "elif");
            obstack_printf(&job->text, "#");
            text_append(&job->text, word.begin + (comes_first ? strlen("el") : 0), line_end(line));
            is_open = true;
        } else if (taken.value) {
            obstack_printf(&job->text, "%s", is_open ? "#else\n" : "");
            is_settled = true;
        }
        const fate branch = is_open ? POSSIBLE : lines;
        line = expand_lines(job, line_end(line), taken.known && !taken.value ? DROPPED : branch);
    }
    if (is_open)
        obstack_printf(&job->text, "#endif\n");
    return line_end(line);
}

// Stops at the end of the text, or of the branch that it began in.
static const char *expand_lines(expansion *job, const char *line, fate lines)
{
    while (*line) {
        const token word = directive_of(line);
        if (token_is(word, "elif") || token_is(word, "else") || token_is(word, "endif"))
            break;
        if (token_is(word, "if") || token_is(word, "ifdef") || token_is(word, "ifndef")) {
            line = expand_conditional(job, line, lines);
            continue;
        }
        const char *end = line_end(line);
        if (lines != DROPPED && token_is(word, "include"))
            include(job, line, lines);
        else if (lines != DROPPED)
            text_append(&job->text, line, end);
        if (lines != DROPPED && token_is(word, "define"))
            define(job, token_from(word.end), lines);
        line = end;
    }
    return line;
}

const char *expand(const char *text, const macro **macros, struct obstack *memory)
{
    expansion job = {.memory = memory, .macros = *macros};
    obstack_init(&job.text);
    expand_lines(&job, text, CERTAIN);
    const char *expanded = text_finish(&job.text);
    expanded = keep_copy(memory, expanded, strlen(expanded) + 1);
    obstack_free(&job.text, NULL);
    *macros = job.macros;
    return expanded;
}
