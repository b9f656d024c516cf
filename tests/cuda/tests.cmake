# Runs a test program again on other devices (support/devices.h). On cuda it skips without a GPU.
function(rerun_on devices program)
  string(REPLACE "," "_" suffix ${devices})
  add_test(NAME ${program}_on_${suffix} COMMAND ${program} ${ARGN})
  set_tests_properties(${program}_on_${suffix} PROPERTIES
                       ENVIRONMENT TREFOIL_TEST_DEVICE=${devices} SKIP_RETURN_CODE 77 TIMEOUT 600)
endfunction()

rerun_on(cuda cuda_test_kernels large)
rerun_on(cuda cuda_test_batches)
rerun_on(cuda cuda_test_mixed)
rerun_on(cuda runtime_test_streaming)

add_executable(cuda_bench cuda/programs/bench.c cuda/programs/gemm_bench.c
                          cuda/programs/host_bench.c cuda/programs/kernel_bench.c
                          cuda/programs/layer_bench.c)
target_link_libraries(cuda_helpers PRIVATE trefoil_commands) # for the cases of `trefoil bench`
target_link_libraries(cuda_bench PRIVATE cuda_helpers)
add_test(NAME cuda_bench_gemm COMMAND cuda_bench gemm 40)
add_test(NAME cuda_bench_host COMMAND cuda_bench host softmax)
add_test(NAME cuda_bench_kernels COMMAND cuda_bench kernels)
add_test(NAME cuda_bench_layer COMMAND cuda_bench layer cpu 2 1)

get_target_property(cuda_include trefoil_internal TREFOIL_CUDA_INCLUDE)
if(cuda_include)
  add_library(cuda_mock OBJECT cuda/programs/mock_runtime.c)
  target_include_directories(cuda_mock SYSTEM PRIVATE ${cuda_include})
  target_link_libraries(cuda_mock PUBLIC cuda_helpers)
  target_link_options(cuda_mock INTERFACE -rdynamic LINKER:--wrap=dlopen)
  function(add_mocked name source)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE cuda_mock)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT TREFOIL_TEST_DEVICE=cuda)
  endfunction()
  add_mocked(cuda_mock_runtime cuda/test_batches.c)
  add_mocked(cuda_mock_cublas cuda/programs/cublas_cases.c)

  # The command on the mock, for check-folder.
  add_executable(cuda_mock_trefoil ${PROJECT_SOURCE_DIR}/src/cli/main.c)
  target_link_libraries(cuda_mock_trefoil PRIVATE cuda_mock trefoil_commands)
endif()

# The op table, the founding cases and generation run again behind opaque memory, and on a GPU.
set(suites ${programs})
list(FILTER suites INCLUDE REGEX "^(mpc_ops/test_table|founding/test_|generate/test_tokens)")
list(TRANSFORM suites REPLACE "^(.*)/(.*)\\.c$" "\\1_\\2")
foreach(suite ${suites})
  rerun_on(opaque ${suite})
  rerun_on(cuda ${suite})
endforeach()
set_tests_properties(mpc_ops_test_table mpc_ops_test_table_on_opaque PROPERTIES COST 90) # start early

# What scripts/gpu-check packs. Each of the suites runs there with TREFOIL_TEST_DEVICE=cuda.
list(APPEND suites cuda_test_mixed)
set(packed ${suites} cuda_test_kernels cuda_test_batches cuda_bench trefoil_cli)
add_custom_target(gpu_check_programs)
add_dependencies(gpu_check_programs ${packed})
list(TRANSFORM packed REPLACE ".+" "$<TARGET_FILE:\\0>")
file(GENERATE OUTPUT gpu-programs CONTENT "$<JOIN:${packed},\n>\n")
file(GENERATE OUTPUT gpu-suites CONTENT "$<JOIN:${suites},\n>\n")
if(cuda_include)
  add_test(NAME cuda_check_folder
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/cuda/check-folder ${PROJECT_BINARY_DIR})
  set_tests_properties(cuda_check_folder PROPERTIES LABELS long TIMEOUT 600)
endif()
