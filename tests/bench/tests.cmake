target_link_libraries(bench_test_wire PRIVATE link_wire)

find_package(Python3 3.10 COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME bench_test_compare COMMAND Python3::Interpreter -B
                                           ${CMAKE_CURRENT_LIST_DIR}/test_compare.py)
  set_tests_properties(bench_test_compare
                       PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/bench/peers)
endif()
