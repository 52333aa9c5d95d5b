add_library(poolrt_aten OBJECT aten.c)
target_link_libraries(poolrt_aten PRIVATE poolrt_internal)
