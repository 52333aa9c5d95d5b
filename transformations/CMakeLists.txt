add_library(poolrt_transformations OBJECT
  canonical.c dead_steps.c fold.c layout.c lower.c outputs.c reuse.c simplify.c transfers.c)
target_link_libraries(poolrt_transformations PRIVATE poolrt_internal)
