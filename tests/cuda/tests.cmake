# Runs a test program again on other devices (support/devices.h). On cuda it skips without a GPU.
function(rerun_on devices program)
  string(REPLACE "," "_" suffix ${devices})
  add_test(NAME ${program}_on_${suffix} COMMAND ${program} ${ARGN})
  set_tests_properties(${program}_on_${suffix} PROPERTIES
                       ENVIRONMENT TREFOIL_TEST_DEVICE=${devices} SKIP_RETURN_CODE 77 TIMEOUT 600)
endfunction()

rerun_on(cuda cuda_test_kernels large)
rerun_on(cuda cuda_test_batches)

add_executable(cuda_gemm_bench cuda/programs/gemm_bench.c)
target_link_libraries(cuda_gemm_bench PRIVATE cuda_helpers)
rerun_on(emulated cuda_gemm_bench 40)

get_target_property(cuda_include trefoil_internal TREFOIL_CUDA_INCLUDE)
if(cuda_include)
  add_executable(cuda_mock_runtime cuda/test_batches.c cuda/programs/mock_runtime.c)
  target_include_directories(cuda_mock_runtime SYSTEM PRIVATE ${cuda_include})
  target_link_libraries(cuda_mock_runtime PRIVATE cuda_helpers)
  target_link_options(cuda_mock_runtime PRIVATE -rdynamic LINKER:--wrap=dlopen)
  add_test(NAME cuda_mock_runtime COMMAND cuda_mock_runtime)
  set_tests_properties(cuda_mock_runtime PROPERTIES ENVIRONMENT TREFOIL_TEST_DEVICE=cuda)
endif()
