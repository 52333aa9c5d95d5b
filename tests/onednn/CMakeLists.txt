poolrt_add_test(onednn_fork SOURCES test_fork.c LIBRARIES poolrt)
add_dependencies(test_onednn_fork poolrt_plugin_cpu)

add_library(other_onednn MODULE other_onednn.c)
target_include_directories(other_onednn SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
set_target_properties(other_onednn PROPERTIES
  C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/onednn)
