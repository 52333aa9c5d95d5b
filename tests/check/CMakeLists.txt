# The reference plugin, wrapped in one that spoils it.
get_target_property(reference_sources poolrt_plugin_reference SOURCES)
list(TRANSFORM reference_sources PREPEND ${PROJECT_SOURCE_DIR}/plugins/reference/)
set_source_files_properties(${reference_sources} PROPERTIES
  COMPILE_DEFINITIONS poolrt_plugin_entry=reference_entry)
add_library(poolrt_plugin_faulty MODULE faulty.c ${reference_sources})
target_link_libraries(poolrt_plugin_faulty PRIVATE poolrt_abi m)
set_target_properties(poolrt_plugin_faulty PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/check)
