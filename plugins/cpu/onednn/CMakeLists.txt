# oneDNN's own CMake package would also ask for the headers of its GPU runtime.
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.h REQUIRED)
find_library(DNNL_LIBRARY dnnl REQUIRED)

add_library(poolrt_cpu_onednn OBJECT engine.c program.c pool.c col2im.c)
target_include_directories(poolrt_cpu_onednn PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(poolrt_cpu_onednn SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
target_link_libraries(poolrt_cpu_onednn PUBLIC poolrt_abi ${DNNL_LIBRARY} OpenMP::OpenMP_C)
