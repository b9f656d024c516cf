target_link_options(runtime_test_memory PRIVATE ${TEST_SCARCITY})
