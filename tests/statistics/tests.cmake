foreach(name describe evaluate)
  target_link_libraries(statistics_test_${name} PRIVATE cli_helpers onnx_helpers)
  add_dependencies(statistics_test_${name} trefoil_cli)
endforeach()
