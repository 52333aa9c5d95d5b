// Loads a plugin by name, asks whether it supports an op, and runs it.
//
//     cc load_plugin.c $(pkg-config --cflags --libs poolrt) && ./a.out
#include <poolrt/poolrt.h>

#include <stdio.h>
#include <stdlib.h>

static poolrt_error error;

static void check(poolrt_status status)
{
    if (status != POOLRT_OK) {
        (void)fprintf(stderr, "%s\n", error.message);
        exit(EXIT_FAILURE);
    }
}

static void print_answer(void *user, const poolrt_placement *node)
{
    (void)user;
    for (size_t i = 0; i < node->refusal_count; i++)
        printf("%s declines %s: %s\n", node->refusals[i].device, node->op,
               node->refusals[i].reason);
    if (node->device)
        printf("%s supports %s, with %s\n", node->device, node->op, node->implementation);
}

int main(void)
{
    // Load the plugin named "cpu".
    const poolrt_runtime_options options = {.struct_size = sizeof options, .devices = "cpu"};
    poolrt_runtime *runtime;
    check(poolrt_runtime_create(&options, &runtime, &error));

    // The op is a 2x2 average of taps that are two apart.
    const poolrt_aten_call call = {.struct_size = sizeof call,
                                   .op = POOLRT_ATEN_AVG_POOL,
                                   .dimensions = 2,
                                   .kernel_size = {1, {2}},
                                   .stride = {1, {1}},
                                   .dilation = {1, {2}}};
    poolrt_graph *graph;
    poolrt_model *model;
    check(poolrt_aten_graph(&call, &graph, &error));
    check(poolrt_model_create(runtime, graph, &model, &error));

    // Ask whether the plugin supports it for this input.
    float image[16] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
    const poolrt_tensor input = {
        .data = image, .dtype = POOLRT_FLOAT32, .rank = 4, .shape = {1, 1, 4, 4}};
    check(poolrt_model_query(model, &input, print_answer, NULL, &error));

    // Plan once; a plan runs any number of times.
    poolrt_plan *plan;
    float result[4];
    check(poolrt_model_plan(model, &input, &plan, &error));
    check(poolrt_plan_run(plan, (const void *[]){image}, (void *[]){result}, NULL, &error));
    printf("%g %g %g %g\n", result[0], result[1], result[2], result[3]);

    poolrt_plan_release(plan);
    poolrt_model_release(model);
    poolrt_graph_release(graph);
    poolrt_runtime_release(runtime);
    return EXIT_SUCCESS;
}
