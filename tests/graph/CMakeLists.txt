# Shared by the tests of graph/, transformations/, core/ and frontends/aten.
add_library(host_test_support STATIC dialect.c support.c)
target_link_libraries(host_test_support PUBLIC poolrt_objects PkgConfig::CUNIT)
target_compile_definitions(host_test_support PUBLIC
  BUILT_PLUGINS="${PROJECT_BINARY_DIR}/lib/poolrt" TEST_PLUGINS="${PROJECT_BINARY_DIR}/tests/core")
add_dependencies(host_test_support poolrt_plugin_reference)

foreach(name graph views windows)
  poolrt_add_test(${name} SOURCES test_${name}.c LIBRARIES host_test_support)
endforeach()
