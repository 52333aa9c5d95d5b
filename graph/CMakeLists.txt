# What every part of the library compiles with.
add_library(poolrt_internal INTERFACE)
target_include_directories(poolrt_internal INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(poolrt_internal INTERFACE poolrt_abi m)

add_library(poolrt_graph OBJECT arena.c checked.c copy.c finish.c graph.c program.c view.c window.c)
target_link_libraries(poolrt_graph PRIVATE poolrt_internal)

add_subdirectory(glue)
