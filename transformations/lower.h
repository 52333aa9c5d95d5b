// From a graph and its inputs' shapes to a program: lower_inputs(), lower_node() for each node in
// the graph's order of execution, then lower_outputs().
#ifndef POOLRT_TRANSFORMATIONS_LOWER_H
#define POOLRT_TRANSFORMATIONS_LOWER_H

#include "graph/program.h"

// Zeroed at first, apart from the first three fields. The caller frees the arena.
struct lowerer {
    const poolrt_graph *graph;
    struct program *program;
    bool allows_open_shapes; // for queries; a view of rank POOLRT_DYNAMIC then has at most a type
    struct arena arena;
    struct view *views;    // one per value
    struct view *operands; // room for any node's inputs and outputs
};

// Checks the inputs against the graph's ports. Those that decide a shape become constants.
poolrt_status lower_inputs(struct lowerer *lowerer, const poolrt_tensor *inputs,
                           poolrt_error *error);

bool lower_knows_inputs(const struct lowerer *lowerer, const struct node *node);

// Needs lower_knows_inputs(). After a failure the node's outputs stay open, and lowering may go on.
// The error does not name the node.
poolrt_status lower_node(struct lowerer *lowerer, int32_t number, poolrt_error *error);

// Makes the steps write the graph's outputs, in place where they can. Open ones are skipped.
poolrt_status lower_outputs(struct lowerer *lowerer, poolrt_error *error);

// All of the above, for inputs that are fully known.
poolrt_status lower_graph(struct lowerer *lowerer, const poolrt_tensor *inputs,
                          poolrt_error *error);

#endif
