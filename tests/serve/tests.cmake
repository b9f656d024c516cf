# These tests write their models with the importer's sketches.
target_link_libraries(serve_helpers PUBLIC onnx_helpers)
