set(TREFOIL_CUDA AUTO CACHE STRING "Build the CUDA back end: ON, OFF, or AUTO if CUDA is installed")
set(TREFOIL_CUDA_ARCHITECTURES "80;90" CACHE STRING
    "Compute capabilities to compile for, in rising order; newer GPUs get the last one's PTX")

# All but the driver is plain C. It is in every build, so that every build can test it.
target_sources(trefoil_internal PRIVATE batch.c contract.c copies.c device.c keys.c limbs.c program.c
                                        queue.c)

set(refusal none)
if(TREFOIL_CUDA)
  find_package(CUDAToolkit 12 QUIET)
  set(obstacle "nvcc 12 or later and its static runtime were not found")
  if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE AND TARGET CUDA::cudart_static)
    # A toolkit may lack cuBLAS, or refuse the system's C++ compiler.
    execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -E -x cu -include cublas_v2.h /dev/null
                    RESULT_VARIABLE refusal OUTPUT_QUIET ERROR_VARIABLE obstacle)
  endif()
else()
  set(obstacle "TREFOIL_CUDA is off")
endif()
if(NOT refusal EQUAL 0)
  if(TREFOIL_CUDA AND NOT TREFOIL_CUDA STREQUAL AUTO)
    message(FATAL_ERROR "Trefoil cannot be built with CUDA: ${obstacle}")
  endif()
  message(STATUS "Trefoil: without CUDA: ${obstacle}")
  target_sources(trefoil_internal PRIVATE absent.c)
  return()
endif()
message(STATUS "Trefoil: with CUDA ${CUDAToolkit_VERSION} for ${TREFOIL_CUDA_ARCHITECTURES}")

foreach(architecture ${TREFOIL_CUDA_ARCHITECTURES})
  list(APPEND targets -gencode=arch=compute_${architecture},code=sm_${architecture})
  set(ptx -gencode=arch=compute_${architecture},code=compute_${architecture})
endforeach()

# Every program holds the kernels. Some drivers for CUDA 12 cannot read the smallest form.
set(compression -Xfatbin=-compress-all)
if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 13)
  list(APPEND compression --compress-mode=size)
endif()

# nvcc is called directly: CMake's CUDA language would link every program, and every project that
# takes this one in, as C++.
set(object ${CMAKE_CURRENT_BINARY_DIR}/kernels.o)
add_custom_command(
  OUTPUT ${object}
  COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -c ${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu -o ${object}
          -MD -MF ${object}.d -O2 -lineinfo ${compression} ${targets} ${ptx}
          -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/src
          -Xcompiler=-fPIC,-fvisibility=hidden,-fno-exceptions,-fno-threadsafe-statics
          $<$<BOOL:${TREFOIL_WERROR}>:-Werror=all-warnings>
  DEPENDS kernels.cu
  DEPFILE ${object}.d
  COMMENT "Building the CUDA kernels"
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(trefoil_cuda_kernels DEPENDS ${object})
add_dependencies(trefoil_internal trefoil_cuda_kernels)

target_sources(trefoil_internal PRIVATE nvidia.c ${object})
target_include_directories(trefoil_internal SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(trefoil_internal PRIVATE CUDA::cudart_static)
set_property(TARGET trefoil_internal PROPERTY TREFOIL_CUDA_INCLUDE ${CUDAToolkit_INCLUDE_DIRS})
