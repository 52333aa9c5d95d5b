add_library(poolrt_glue OBJECT axes.c integers.c pad.c reshape.c select.c)
target_link_libraries(poolrt_glue PRIVATE poolrt_internal)
