# Each check is a function of the script `check`. A sanitized library is not one to install.
if(NOT TREFOIL_SANITIZE)
  foreach(check exports package fetch_content demo)
    add_test(NAME install_${check} COMMAND ${CMAKE_CURRENT_LIST_DIR}/check ${check}
                                           ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
    set_tests_properties(install_${check} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77)
  endforeach()
  set_tests_properties(install_fetch_content PROPERTIES COST 100) # the longest starts first
  set_tests_properties(install_demo PROPERTIES RUN_SERIAL ON) # it runs the build
endif()

file(GLOB released CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/released/*.c)
add_executable(install_released_program ${released})
target_include_directories(install_released_program BEFORE
                           PRIVATE ${CMAKE_CURRENT_LIST_DIR}/fixtures/30c2fa8)
target_compile_definitions(install_released_program PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(install_released_program PRIVATE trefoil_library PkgConfig::CMOCKA m)
add_test(NAME install_released COMMAND ${CMAKE_CURRENT_LIST_DIR}/check released
                                       ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
set_tests_properties(install_released PROPERTIES TIMEOUT 600)
