#include "tools/emit/condition.h"

typedef struct parser {
    const macro *macros;
    token next;
} parser;

enum operation { OR, AND, EQUAL, UNEQUAL, LESS, GREATER, AT_MOST, AT_LEAST, OPERATION_COUNT };

static const struct {
    const char *text;
    int precedence;
} operations[OPERATION_COUNT] = {{"||", 1}, {"&&", 2}, {"==", 3}, {"!=", 3},
                                 {"<", 4},  {">", 4},  {"<=", 4}, {">=", 4}};

static const outcome unknown = {false, 0};

const macro *macro_find(const macro *macros, token name)
{
    while (macros && !tokens_match(macros->name, name))
        macros = macros->earlier;
    return macros;
}

outcome condition_defined(const macro *macros, token name)
{
    const macro *found = macro_find(macros, name);
    return found ? (outcome){found->body != NULL, 1} : (outcome){*name.begin != '_', 0};
}

static token take(parser *input)
{
    const token taken = input->next;
    input->next = token_from(taken.end);
    return taken;
}

static bool take_if(parser *input, const char *text)
{
    if (!token_is(input->next, text))
        return false;
    take(input);
    return true;
}

static outcome apply(enum operation operation, outcome a, outcome b)
{
    const bool known = a.known && b.known;
    if (operation == OR || operation == AND) {
        const bool decisive = operation == OR;
        if ((a.known && (a.value != 0) == decisive) || (b.known && (b.value != 0) == decisive))
            return (outcome){true, decisive};
        return (outcome){known, !decisive};
    }
    switch (operation) {
    case EQUAL: return (outcome){known, a.value == b.value};
    case UNEQUAL: return (outcome){known, a.value != b.value};
    case LESS: return (outcome){known, a.value < b.value};
    case GREATER: return (outcome){known, a.value > b.value};
    case AT_MOST: return (outcome){known, a.value <= b.value};
    default: return (outcome){known, a.value >= b.value};
    }
}

static outcome parse_expression(parser *input, int precedence);

static outcome parse_operand(parser *input)
{
    if (take_if(input, "!"))
        return apply(EQUAL, parse_operand(input), (outcome){true, 0});
    if (take_if(input, "(")) {
        const outcome inner = parse_expression(input, 0);
        return take_if(input, ")") ? inner : unknown;
    }
    if (take_if(input, "defined")) {
        const bool is_bracketed = take_if(input, "(");
        const outcome defined = condition_defined(input->macros, take(input));
        return !is_bracketed || take_if(input, ")") ? defined : unknown;
    }
    if (input->next.kind == TOKEN_NUMBER)
        return (outcome){true, strtol(take(input).begin, NULL, 0)};
    if (input->next.kind != TOKEN_NAME)
        return unknown;
    const macro *found = macro_find(input->macros, take(input));
    return found && found->body ? condition_value(input->macros, found->body) : unknown;
}

static outcome parse_expression(parser *input, int precedence)
{
    outcome left = parse_operand(input);
    for (int o = 0; o < OPERATION_COUNT; o++) {
        if (operations[o].precedence > precedence && take_if(input, operations[o].text)) {
            left = apply(o, left, parse_expression(input, operations[o].precedence));
            o = -1;
        }
    }
    return left;
}

// Parsing stops at any other operator, which leaves the whole expression to the compiler.
outcome condition_value(const macro *macros, const char *text)
{
    parser input = {macros, token_from(text)};
    const outcome whole = parse_expression(&input, 0);
    return input.next.kind == TOKEN_NEWLINE || input.next.kind == TOKEN_END ? whole : unknown;
}
