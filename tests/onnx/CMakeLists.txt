poolrt_add_test(onnx_api SOURCES api.c LIBRARIES poolrt)
