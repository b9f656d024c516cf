pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC trefoil_internal PkgConfig::CMOCKA)
target_compile_definitions(test_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                               BUILD_DIR="${PROJECT_BINARY_DIR}")

# FOLDER/test_NAME.c is the program FOLDER_test_NAME. FOLDER/slow_NAME.c is built alike, and runs
# only under `ctest -C slow`. The folder's other C files are linked into each of its programs.
file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c */slow_*.c)
foreach(source ${programs})
  get_filename_component(folder ${source} DIRECTORY)
  get_filename_component(stem ${source} NAME_WE)
  set(name ${folder}_${stem})
  add_executable(${name} ${source})
  file(GLOB helpers CONFIGURE_DEPENDS ${folder}/*.c)
  list(FILTER helpers EXCLUDE REGEX "/(test|slow)_[^/]*$")
  if(helpers)
    if(NOT TARGET ${folder}_helpers)
      add_library(${folder}_helpers STATIC ${helpers})
      target_link_libraries(${folder}_helpers PUBLIC test_support)
    endif()
    target_link_libraries(${name} PRIVATE ${folder}_helpers)
  endif()
  target_link_libraries(${name} PRIVATE test_support)
  if(stem MATCHES "^slow_")
    add_test(NAME ${name} COMMAND ${name} CONFIGURATIONS slow)
  else()
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 600)
  endif()
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

# The link option that support/scarcity.h needs.
set(TEST_SCARCITY
    "LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=strdup")

# A folder adds whatever else it needs in its own tests.cmake.
file(GLOB extras CONFIGURE_DEPENDS */tests.cmake)
foreach(extra ${extras})
  include(${extra})
endforeach()

# CI runs these, and a plain `scripts/test` does not, so that it takes under five minutes.
set(long_tests generate_test_settings generate_test_tokens_on_emulated
               job_test_resets mpc_ops_test_planted mpc_ops_test_table_on_opaque
               protocols_test_primitives runtime_test_memory serve_test_soak
               workers_test_failures workers_test_training)
if(NOT TREFOIL_SANITIZE)
  list(APPEND long_tests install_fetch_content python_test_scikit_learn python_test_walkthrough)
endif()
set_tests_properties(${long_tests} PROPERTIES LABELS long)

# These start first, so that none of them is left to run alone at the end.
set_tests_properties(${long_tests} mpc_ops_test_table device_test_kernels formats_test_reader
                     cli_test_parties serve_test_clients PROPERTIES COST 100)
