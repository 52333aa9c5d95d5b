foreach(name passes canonical)
  poolrt_add_test(${name} SOURCES test_${name}.c LIBRARIES host_test_support)
endforeach()
