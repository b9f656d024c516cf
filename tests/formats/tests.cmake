target_link_options(formats_test_memory PRIVATE ${TEST_SCARCITY})
