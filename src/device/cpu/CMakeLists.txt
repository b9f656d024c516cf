target_sources(trefoil_internal PRIVATE
               ceiling.c chain.c device.c job.c levels.c memory.c pool.c product.c walk.c)

# The sources in level/ are compiled once for each instruction set; levels.c picks one at run time.
function(trefoil_cpu_level name)
  set(target trefoil_cpu_${name})
  add_library(${target} OBJECT
              level/aes.c level/bits.c level/chain.c level/direct.c level/dot.c level/level.c
              level/machine.c level/packed.c level/panels.c level/planes.c level/point.c
              level/product.c level/strided.c)
  target_compile_definitions(${target} PRIVATE TRF_LEVEL_${name})
  target_compile_options(${target} PRIVATE ${ARGN} $<$<BOOL:${TREFOIL_SANITIZE}>:-O1>)
  target_include_directories(${target} PRIVATE
                             ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PRIVATE PkgConfig::TREFOIL_DEPS)
  target_sources(trefoil_internal PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

trefoil_cpu_level(portable)

include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" TREFOIL_X86_64)
if(TREFOIL_X86_64)
  trefoil_cpu_level(avx2 -mavx2 -mbmi2 -maes)
  set(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mbmi2 -maes)
  trefoil_cpu_level(avx512 ${avx512})
  trefoil_cpu_level(ifma ${avx512} -mvaes -mavx512vbmi -mavx512ifma -mavx512vnni)
  # The first processors with AVX-512 lack these, and use the two files as compiled for AVX2.
  set_source_files_properties(level/aes.c level/bits.c PROPERTIES COMPILE_OPTIONS
    "$<$<STREQUAL:$<TARGET_PROPERTY:NAME>,trefoil_cpu_avx512>:-mvaes;-mavx512vbmi>")
endif()
