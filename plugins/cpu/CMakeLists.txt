add_subdirectory(native)
add_subdirectory(onednn)

poolrt_add_plugin(cpu plugin.c)
target_include_directories(poolrt_plugin_cpu PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(poolrt_plugin_cpu PRIVATE poolrt_cpu_native poolrt_cpu_onednn)
