# Each test_NAME.py is the test python_test_NAME. Python cannot load a sanitized library.
if(NOT TREFOIL_SANITIZE)
  file(GLOB files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/test_*.py)
  foreach(file ${files})
    get_filename_component(stem ${file} NAME_WE)
    add_test(NAME python_${stem} COMMAND ${CMAKE_CURRENT_LIST_DIR}/run ${file})
    set_tests_properties(python_${stem} PROPERTIES ENVIRONMENT BUILD_DIR=${PROJECT_BINARY_DIR}
                                                   TIMEOUT 600 SKIP_RETURN_CODE 77)
  endforeach()
endif()
