# Plugins that wrap the template, in a folder that only these tests search.
set(folder ${CMAKE_CURRENT_BINARY_DIR}/plugins)

add_library(abi_template OBJECT ${PROJECT_SOURCE_DIR}/plugins/template/plugin.c)
target_link_libraries(abi_template PUBLIC poolrt_abi)
target_include_directories(abi_template PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(abi_template PRIVATE
  poolrt_plugin_entry=template_entry PLUGIN_NAME="template" PLUGIN_VERSION="1")

poolrt_add_test(abi SOURCES test_abi.c LIBRARIES poolrt)
target_compile_definitions(test_abi PRIVATE PLUGINS="${folder}")

function(add_wrapper name source)
  add_library(abi_${name} MODULE ${source})
  target_link_libraries(abi_${name} PRIVATE abi_template)
  target_compile_definitions(abi_${name} PRIVATE PLUGIN_NAME="${name}")
  set_target_properties(abi_${name} PROPERTIES
    OUTPUT_NAME poolrt_plugin_${name} LIBRARY_OUTPUT_DIRECTORY ${folder})
  add_dependencies(test_abi abi_${name})
endfunction()

foreach(name shorter truncated longer major declining incomplete hollow misnamed)
  add_wrapper(${name} tables.c)
endforeach()
add_wrapper(queued queued.c)
