# These tests use the folders, models and arrays of the command's, and some start the command.
foreach(name empty heads joins memory owners public_inputs raw_tables resets sessions)
  target_link_libraries(job_test_${name} PRIVATE cli_helpers onnx_helpers)
  add_dependencies(job_test_${name} trefoil_cli)
endforeach()
target_link_libraries(job_helpers PUBLIC net_helpers train_helpers)
add_dependencies(job_slow_resets trefoil_cli)
add_dependencies(job_test_sessions trefoil_library)
target_link_options(job_test_memory PRIVATE ${TEST_SCARCITY})

add_test(NAME job_guide COMMAND python3 ${CMAKE_CURRENT_LIST_DIR}/follow_guide.py
                                ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
