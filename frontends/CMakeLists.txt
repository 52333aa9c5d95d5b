add_subdirectory(aten)
add_subdirectory(onnx)
