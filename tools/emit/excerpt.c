// This reads the project's own C, not any C: one declarator a declaration, braces that balance in
// each branch of a conditional, and token pasting only onto a stem that ends in '_'.
#include "tools/emit/excerpt.h"

#include <ctype.h>
#include <string.h>

// A declaration or a directive at file scope, with the comments above it.
typedef struct item {
    struct item *next;
    const excerpt *scope;
    const source *file; // or NULL
    const char *begin;
    const char *end;
    struct item *condition;   // the #if around it
    struct item *next_branch; // of an #if or #elif or #else
    bool is_needed;
} item;

// A list, which goes on into the outer excerpt's. A name may have several definitions.
typedef struct symbol {
    const struct symbol *earlier;
    token name;
    item *definition;
} symbol;

// A walk through code, with enough of the context to tell what a name is.
typedef struct cursor {
    token word;
    token before[2]; // the latest first; neither is blank or a newline
    int braces;
    int brackets;     // round and square
    int member_depth; // `braces` inside the outermost struct or union, or 0
    bool is_in_enum;
} cursor;

static cursor cursor_at(const char *text)
{
    const token none = {TOKEN_BLANK, text, text};
    return (cursor){.word = token_at(text), .before = {none, none}};
}

static bool follows(const cursor *at, const char *keyword)
{
    return token_is(at->before[0], keyword) ||
           (at->before[0].kind == TOKEN_NAME && token_is(at->before[1], keyword));
}

static void advance(cursor *at)
{
    const token word = at->word;
    if (token_is(word, "{")) {
        at->braces++;
        at->is_in_enum = follows(at, "enum");
        if (!at->member_depth && (follows(at, "struct") || follows(at, "union")))
            at->member_depth = at->braces;
    } else if (token_is(word, "}")) {
        at->member_depth = at->braces-- == at->member_depth ? 0 : at->member_depth;
        at->is_in_enum = false;
    }
    at->brackets += token_is(word, "(") + token_is(word, "[");
    at->brackets -= token_is(word, ")") + token_is(word, "]");
    if (word.kind != TOKEN_BLANK && word.kind != TOKEN_NEWLINE) {
        at->before[1] = at->before[0];
        at->before[0] = word;
    }
    at->word = token_at(word.end);
}

// Members keep their names. A local that hides a symbol is renamed with it, which does no harm.
static bool may_be_symbol(const cursor *at)
{
    if (at->word.kind != TOKEN_NAME || token_is(at->before[0], ".") ||
        token_is(at->before[0], "->"))
        return false;
    if (!at->member_depth)
        return true;
    const token after = token_from(at->word.end);
    if (at->brackets)
        return !token_is(at->before[0], "*") || !token_is(at->before[1], "(");
    return !token_is(after, ";") && !token_is(after, ",") && !token_is(after, "[");
}

static const symbol *find_symbol(const symbol *symbols, token name)
{
    const bool is_stem = name.end[-1] == '_';
    for (; symbols; symbols = symbols->earlier)
        if (is_stem ? strncmp(symbols->name.begin, name.begin, token_length(name)) == 0
                    : tokens_match(symbols->name, name))
            break;
    return symbols;
}

static void need_item(item *needed);

static void need_code(const excerpt *scope, const char *begin, const char *end)
{
    for (cursor at = cursor_at(begin); at.word.begin < end; advance(&at)) {
        const symbol *first = may_be_symbol(&at) ? find_symbol(scope->symbols, at.word) : NULL;
        for (const symbol *each = first;
             each && each->definition->scope == first->definition->scope;
             each = find_symbol(each->earlier, at.word))
            need_item(each->definition);
    }
}

static void need_item(item *needed)
{
    if (!needed || needed->is_needed)
        return;
    needed->is_needed = true;
    need_item(needed->condition);
    need_item(needed->next_branch);
    need_code(needed->scope, needed->begin, needed->end);
}

void excerpt_need(const excerpt *scope, const char *code)
{
    need_code(scope, code, code + strlen(code));
}

typedef struct splitter {
    struct obstack *memory;
    excerpt *scope;
    const source *file;
    item *condition;
} splitter;

static void add_symbol(splitter *job, token name, item *definition)
{
    const symbol added = {job->scope->symbols, name, definition};
    job->scope->symbols = keep_copy(job->memory, &added, sizeof added);
}

static bool is_enumerator(const cursor *at)
{
    return at->is_in_enum && at->braces == 1 && !at->brackets &&
           (token_is(at->before[0], "{") || token_is(at->before[0], ","));
}

// A declaration's own name is its last one outside all brackets, and before any '='.
static const char *read_declaration(splitter *job, item *declaration, const char *text)
{
    token name = {TOKEN_END, text, text};
    bool is_named = false;
    bool is_function = false;
    cursor at = cursor_at(text);
    for (; at.word.kind != TOKEN_END; advance(&at)) {
        const bool is_outside = !at.braces && !at.brackets;
        if (at.word.kind == TOKEN_NAME) {
            const bool is_macro = token_is(at.before[0], "define") && token_is(at.before[1], "#");
            const bool is_tag = is_outside && token_is(token_from(at.word.end), "{");
            if (is_macro || is_enumerator(&at) ||
                (is_tag && !token_is(at.word, "enum") && !token_is(at.word, "struct")))
                add_symbol(job, at.word, declaration);
            else if (is_outside && !is_named && !is_tag && *at.word.begin != '_')
                name = at.word;
        }
        is_named |= is_outside && token_is(at.word, "=");
        is_function |= is_outside && token_is(at.word, "{") && token_is(at.before[0], ")");
        if (is_function ? at.braces == 1 && token_is(at.word, "}")
                        : is_outside && token_is(at.word, ";"))
            break;
    }
    if (name.kind == TOKEN_NAME && !token_is(name, "struct") && !token_is(name, "enum"))
        add_symbol(job, name, declaration);
    return line_end(at.word.end);
}

static void read_directive(splitter *job, item *directive, token word)
{
    if (token_is(word, "line")) {
        job->file = &sources[strtol(word.end, NULL, 10)];
    } else if (token_is(word, "define") || token_is(word, "undef")) {
        add_symbol(job, token_from(word.end), directive);
    } else if (token_is(word, "include") || token_is(word, "pragma")) {
        directive->begin = word.begin - 1;
        directive->file = NULL;
        directive->is_needed = true;
    } else if (strncmp(word.begin, "if", 2) == 0) {
        job->condition = directive;
    } else if (job->condition && *word.begin == 'e') { // elif, else or endif
        item *last = job->condition;
        while (last->next_branch)
            last = last->next_branch;
        last->next_branch = directive;
        directive->file = NULL;
        if (token_is(word, "endif"))
            job->condition = job->condition->condition;
    }
}

static void split(splitter *job, const char *text)
{
    for (item **tail = &job->scope->items;; tail = &(*tail)->next) {
        token first = token_from(text);
        while (first.kind == TOKEN_NEWLINE)
            first = token_from(first.end);
        if (first.kind == TOKEN_END)
            return;
        const item blank = {
            .scope = job->scope, .file = job->file, .begin = text, .condition = job->condition};
        *tail = keep_copy(job->memory, &blank, sizeof blank);
        if (token_is(first, "#")) {
            read_directive(job, *tail, token_from(first.end));
            text = line_end(first.end);
        } else {
            text = read_declaration(job, *tail, first.begin);
        }
        (*tail)->end = text;
    }
}

excerpt *excerpt_create(const char *text, const char *prefix, const excerpt *outer,
                        struct obstack *memory)
{
    const excerpt blank = {prefix, outer ? outer->macros : NULL, outer ? outer->symbols : NULL,
                           NULL};
    splitter job = {.memory = memory, .scope = keep_copy(memory, &blank, sizeof blank)};
    split(&job, expand(text, &job.scope->macros, memory));
    for (item *each = job.scope->items; each; each = each->next)
        if (each->is_needed)
            need_item(each->condition);
    return job.scope;
}

static void write_token(token word, struct obstack *text)
{
    if (word.kind == TOKEN_NUMBER && memchr(word.begin, 'p', token_length(word))) {
        char *suffix; // C++ has hexadecimal floats only from C++17 on
        obstack_printf(text, "%#.17g", strtod(word.begin, &suffix));
        word.begin = suffix;
    } else if (*word.begin == ' ' && *word.end == '\\') {
        word.end = word.begin + 1; // longer names have spoilt a macro's alignment
    }
    text_append(text, word.begin, word.end);
}

static void write_code(const excerpt *scope, const char *begin, const char *end,
                       struct obstack *text)
{
    for (cursor at = cursor_at(begin); at.word.begin < end; advance(&at)) {
        const symbol *found = may_be_symbol(&at) ? find_symbol(scope->symbols, at.word) : NULL;
        const bool has_capitals = isupper((unsigned char)*at.word.begin);
        for (const char *c = found ? found->definition->scope->prefix : ""; *c; c++)
            obstack_1grow(text, (char)(has_capitals ? toupper((unsigned char)*c) : *c));
        write_token(at.word, text);
    }
}

void excerpt_write_code(const excerpt *scope, const char *code, struct obstack *text)
{
    write_code(scope, code, code + strlen(code), text);
}

// The file's name, and the comment that it opens with.
static void write_heading(const source *file, struct obstack *text)
{
    const char *end = file->text;
    while (strncmp(end, "//", 2) == 0)
        end = line_end(end);
    obstack_printf(text, "\n// ---- %s\n", file->path);
    text_append(text, file->text, end);
    obstack_printf(text, "\n");
}

void excerpt_write(const excerpt *scope, struct obstack *text)
{
    const source *file = NULL;
    for (const item *each = scope->items; each; each = each->next) {
        if (!each->is_needed)
            continue;
        const size_t blank_lines = strspn(each->begin, "\n");
        if (each->file && each->file != file) {
            file = each->file;
            write_heading(file, text);
        } else if (blank_lines) {
            obstack_printf(text, "\n");
        }
        write_code(scope, each->begin + blank_lines, each->end, text);
    }
}
