target_sources(trefoil_internal PRIVATE
               ceiling.c chain.c device.c job.c levels.c memory.c product.c walk.c)

# Compiles SOURCES from level/ with the vectors of LEVEL, and with FLAGS.
function(trefoil_cpu_objects name)
  cmake_parse_arguments(arg "" LEVEL "SOURCES;FLAGS" ${ARGN})
  set(target trefoil_cpu_${name})
  list(TRANSFORM arg_SOURCES PREPEND level/)
  add_library(${target} OBJECT ${arg_SOURCES})
  target_compile_definitions(${target} PRIVATE TRF_LEVEL_${arg_LEVEL})
  target_compile_options(${target} PRIVATE ${arg_FLAGS} $<$<BOOL:${TREFOIL_SANITIZE}>:-O1>)
  target_include_directories(${target} PRIVATE
                             ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PRIVATE PkgConfig::TREFOIL_DEPS)
  target_sources(trefoil_internal PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

# These are compiled once for each instruction set; levels.c picks one at run time.
set(kernels aes.c bits.c chain.c comparison.c direct.c dot.c level.c machine.c packed_words.c
            panels.c planes.c point.c product.c stream.c strided.c sum_rows.c windows.c)
trefoil_cpu_objects(portable LEVEL portable SOURCES ${kernels})

include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" TREFOIL_X86_64)
if(TREFOIL_X86_64)
  trefoil_cpu_objects(avx2 LEVEL avx2 SOURCES ${kernels} packed_halves.c FLAGS -mavx2 -mbmi2 -maes)
  trefoil_cpu_objects(vaes LEVEL avx2 SOURCES aes_vaes.c FLAGS -mavx2 -mbmi2 -maes -mvaes)
  set(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mbmi2 -maes)
  trefoil_cpu_objects(avx512 LEVEL avx512 SOURCES ${kernels} packed_halves.c FLAGS ${avx512})
  trefoil_cpu_objects(ifma LEVEL avx512 SOURCES packed_ifma.c packed_split.c
                      FLAGS ${avx512} -mavx512vbmi -mavx512ifma -mavx512vnni)
  # The first processors with AVX-512 lack these, and use the two files as compiled for AVX2.
  set_source_files_properties(level/aes.c level/bits.c PROPERTIES COMPILE_OPTIONS
    "$<$<STREQUAL:$<TARGET_PROPERTY:NAME>,trefoil_cpu_avx512>:-mvaes;-mavx512vbmi>")
endif()
