pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)

# Outside frontends/, so that the checks of our own code pass over it.
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/schema.pb-c.c ${generated}/schema.pb-c.h
  COMMAND ${PROTOC_C} --c_out=${generated} schema.proto
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS schema.proto
  VERBATIM)

add_library(poolrt_onnx OBJECT
  attributes.c files.c glue.c message.c model.c node.c operators.c tensor.c windows.c
  ${generated}/schema.pb-c.c)
target_include_directories(poolrt_onnx SYSTEM PRIVATE ${generated})
target_link_libraries(poolrt_onnx PRIVATE poolrt_internal PkgConfig::PROTOBUF_C)
