target_link_libraries(generate_helpers PUBLIC cli_helpers onnx_helpers)
target_link_libraries(generate_test_settings PRIVATE job_helpers)
foreach(name cache command settings)
  add_dependencies(generate_test_${name} trefoil_cli)
endforeach()

rerun_on(emulated generate_test_tokens)
