poolrt_add_test(reference SOURCES test_reference.c ${PROJECT_SOURCE_DIR}/plugins/reference/pool.c
  ${PROJECT_SOURCE_DIR}/plugins/reference/scatter.c)
