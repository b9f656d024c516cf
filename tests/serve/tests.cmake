# These tests write their models with the importer's sketches.
target_link_libraries(serve_helpers PUBLIC onnx_helpers)

# These start the command, and put proxies between its processes.
target_link_libraries(serve_helpers PUBLIC cli_helpers net_helpers)
foreach(name test_soak slow_soak test_chaos slow_chaos)
  add_dependencies(serve_${name} trefoil_cli)
endforeach()
