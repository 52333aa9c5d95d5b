// A command builds its report once, as JSON, and prints it as JSON or as a table.
#ifndef POOLRT_TOOLS_REPORT_H
#define POOLRT_TOOLS_REPORT_H

#include <poolrt/graph.h>

#include <jansson.h>

// From here on, Jansson never fails for lack of memory: the command exits.
void report_start(void);

// A JSON string, or null for NULL. If the text is not UTF-8, its bytes above 127 become \xNN.
json_t *report_string(const char *text);
// {"name", "type", "shape"}
json_t *report_tensor(const char *name, const poolrt_tensor *tensor);

// Prints text with its control characters as \xNN, so that it cannot steer a terminal.
void report_text(FILE *stream, const char *text);
void report_json(const json_t *report);

// Prints the members of `rows` that `columns` names, up to a NULL. Below each row, `notes` may
// print more; it may be NULL.
void report_table(const json_t *rows, const char *const *columns, void (*notes)(const json_t *row));
// One line below a row: "    LABEL: TEXT". Both are JSON strings.
void report_note(const json_t *label, const json_t *text);

#endif
