cmake_minimum_required(VERSION 3.22)
file(STRINGS include/trefoil/types.h version REGEX "^#define TRF_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(trefoil VERSION ${version} LANGUAGES C
        DESCRIPTION "Machine learning on secret shares between three parties")

option(TREFOIL_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(TREFOIL_WERROR "Treat warnings as errors" OFF)
option(TREFOIL_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(
  "$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wshadow;-Wstrict-prototypes;-Wmissing-prototypes;-Wvla>"
  "$<$<AND:$<COMPILE_LANGUAGE:C>,$<BOOL:${TREFOIL_WERROR}>>:-Werror>"
  # A project that takes Trefoil in without choosing a build type still gets a fast library.
  "$<$<AND:$<COMPILE_LANGUAGE:C>,$<CONFIG:>>:-O3>"
  # Tables computed in floating point are part of the plan, which all parties must agree on.
  "$<$<COMPILE_LANGUAGE:C>:-ffp-contract=off>")
if(TREFOIL_SANITIZE)
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:C>:-fsanitize=address,undefined;-fno-sanitize-recover=all;-g1>")
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
# From its cache, CMake 3.25 words the same flags differently, and everything is compiled again.
unset(TREFOIL_DEPS_FOUND CACHE)
pkg_check_modules(TREFOIL_DEPS REQUIRED IMPORTED_TARGET
                  libzmq>=4.3.4 libcrypto libsodium libprotobuf-c jansson inih)
find_library(TREFOIL_CSV_LIBRARY csv REQUIRED)

# Every layer adds its sources to this target. Tests link it directly, to reach internal symbols.
add_library(trefoil_internal STATIC)
target_include_directories(trefoil_internal PUBLIC include src .)
target_link_libraries(trefoil_internal
                      PUBLIC PkgConfig::TREFOIL_DEPS ${TREFOIL_CSV_LIBRARY} Threads::Threads m
                             ${CMAKE_DL_LIBS})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
     src/base/*.c src/plan/*.c src/graph/*.c src/runtime/*.c src/nn/*.c src/formats/*.c
     src/job/*.c src/tables/*.c src/serve/*.c
     net/*.c protocols/*.c mpc_ops/*.c)
target_sources(trefoil_internal PRIVATE ${sources})

add_subdirectory(src/device)
add_subdirectory(src/onnx)
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(src/cli)
else()
  add_subdirectory(src/cli EXCLUDE_FROM_ALL)
endif()
add_subdirectory(src/package)

if(TREFOIL_TESTS)
  enable_testing()
  add_subdirectory(bench/relay)
  add_subdirectory(bench/serve)
  add_subdirectory(tests)
  add_subdirectory(examples)
endif()
