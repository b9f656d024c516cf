# fuzz_NAME.c is the libFuzzer program fuzz_NAME in the build that scripts/fuzz makes. Other builds
# only compile the targets, which keeps them from going stale.
option(TREFOIL_FUZZ "Link the fuzz targets; needs clang and -fsanitize=fuzzer-no-link" OFF)

add_library(fuzz_support STATIC ${CMAKE_CURRENT_LIST_DIR}/scratch.c)
target_link_libraries(fuzz_support PUBLIC test_support)

file(GLOB fuzz_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/fuzz_*.c)
foreach(source ${fuzz_sources})
  get_filename_component(name ${source} NAME_WE)
  if(TREFOIL_FUZZ)
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT ${source})
  endif()
  target_link_libraries(${name} PRIVATE fuzz_support)
endforeach()

target_sources(fuzz_requests PRIVATE ${CMAKE_CURRENT_LIST_DIR}/reception.c)
target_link_options(fuzz_requests PRIVATE
                    "LINKER:--wrap=trf_door_send,--wrap=trf_door_dismiss,--wrap=trf_door_capacity")

# No target runs the CPU's kernels, and instrumenting them would take most of the build's time.
foreach(level portable avx2 avx512 ifma)
  if(TREFOIL_FUZZ AND TARGET trefoil_cpu_${level})
    target_compile_options(trefoil_cpu_${level} PRIVATE -fno-sanitize=all)
  endif()
endforeach()
