# Each target is built as a test that replays the inputs kept in its folder here. With POOLRT_FUZZ,
# which ./run sets along with the sanitizers, it is also built as a libFuzzer program.
option(POOLRT_FUZZ "Build the libFuzzer programs; needs clang" OFF)

function(poolrt_add_fuzzer name)
  set(sources ${name}.c fuzz.c ${ARGN})
  poolrt_add_test(fuzz_${name} SOURCES replay.c ${sources} LIBRARIES poolrt)
  target_compile_definitions(test_fuzz_${name} PRIVATE
    INPUTS="${CMAKE_CURRENT_SOURCE_DIR}/inputs/${name}")
  if(POOLRT_FUZZ)
    add_executable(fuzz_${name} ${sources})
    target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR})
    target_link_libraries(fuzz_${name} PRIVATE poolrt poolrt_abi)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    if(NOT name STREQUAL npy)
      add_dependencies(fuzz_${name} poolrt_plugin_cpu poolrt_plugin_reference)
    endif()
  endif()
endfunction()

poolrt_add_fuzzer(model)
poolrt_add_fuzzer(npy ${PROJECT_SOURCE_DIR}/tools/npy.c)
poolrt_add_fuzzer(attributes)
