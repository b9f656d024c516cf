target_link_options(onnx_test_memory PRIVATE ${TEST_SCARCITY})
