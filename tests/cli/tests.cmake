# Every test in this folder starts the command.
get_property(targets DIRECTORY PROPERTY BUILDSYSTEM_TARGETS)
list(FILTER targets INCLUDE REGEX "^cli_(test|slow)_")
foreach(target ${targets})
  add_dependencies(${target} trefoil_cli)
endforeach()
add_dependencies(cli_test_scripts private_inference)
target_link_libraries(cli_test_calibrate PRIVATE onnx_helpers)
target_link_libraries(cli_test_strip PRIVATE onnx_helpers)
