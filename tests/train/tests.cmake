# These tests start the command, as those in cli/ do.
target_link_libraries(train_helpers PUBLIC cli_helpers)
add_dependencies(train_helpers trefoil_cli)
target_link_options(train_test_saving PRIVATE ${TEST_SCARCITY})
