if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(all_levels baseline avx2 avx512)
else()
  set(all_levels baseline)
endif()
set(POOLRT_CPU_LEVELS "${all_levels}" CACHE STRING
    "SIMD levels of the cpu plugin: any of plain, baseline, avx2 and avx512")

set(flags_PLAIN -DSIMD_PLAIN)
set(flags_AVX2 -mavx2 -mf16c -mfma)
set(flags_AVX512 ${flags_AVX2} -mavx512bw -mavx512dq -mavx512vl)

set(floats FLOAT32 FLOAT64 FLOAT16 BFLOAT16)
set(elements_MAX ${floats} INT8 UINT8 INT32 INT64)
set(elements_ARGMAX ${elements_MAX})
set(elements_HASTY_MAX FLOAT32)
set(elements_HASTY_ARGMAX FLOAT32)
set(elements_MEAN ${floats})
set(elements_SQUARE FLOAT32)
set(elements_POWER ${floats})
set(elements_EXTREME ${floats})
set(elements_COLUMNS ${floats} UINT8 UINT16 UINT32 UINT64)
set(elements_COLUMNS_IN_DOUBLE FLOAT32 FLOAT16 BFLOAT16)

# Between them, these instances have every branch of the kernels for a linter to read.
set(linted_instances
    "MAX_(FLOAT32|FLOAT16)|ARGMAX_UINT8|HASTY_ARGMAX|MEAN_BFLOAT16|POWER_FLOAT16|COLUMNS_UINT32")

add_library(poolrt_cpu_native STATIC engine.c levels.c)
target_include_directories(poolrt_cpu_native PRIVATE ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(poolrt_cpu_native PUBLIC poolrt_abi m)

function(add_instances level)
  foreach(reduction ${ARGN})
    foreach(element ${elements_${reduction}})
      set(name ${level}_${reduction}_${element})
      add_library(${name} OBJECT instance.c)
      target_link_libraries(${name} PRIVATE poolrt_abi)
      # Without contraction, every level and every path through the kernels rounds alike.
      target_compile_options(${name} PRIVATE ${flags_${level}} -ffp-contract=off -fno-math-errno
                             $<$<CONFIG:Release>:-O2>)
      target_compile_definitions(${name} PRIVATE
        INSTANCE_NAME=${name} REDUCTION=REDUCE_${reduction} ELEMENT=TYPE_${element})
      if(NOT name MATCHES "^${top_level}_(${linted_instances})")
        set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
      endif()
      target_sources(poolrt_cpu_native PRIVATE $<TARGET_OBJECTS:${name}>)
      string(APPEND instances "INSTANCE(${level}, ${reduction}, ${element})\n")
    endforeach()
  endforeach()
  set(instances "${instances}" PARENT_SCOPE)
endfunction()

string(TOUPPER "${POOLRT_CPU_LEVELS}" levels)
list(GET levels -1 top_level)
foreach(level ${levels})
  add_instances(${level} MAX ARGMAX MEAN SQUARE POWER EXTREME COLUMNS COLUMNS_IN_DOUBLE)
  if(level MATCHES AVX)
    add_instances(${level} HASTY_MAX HASTY_ARGMAX)
  endif()
endforeach()
if(NOT PLAIN IN_LIST levels)
  add_instances(PLAIN ARGMAX) # for windows of more than 2^30 positions
endif()
file(CONFIGURE OUTPUT instances.inc CONTENT "${instances}")
