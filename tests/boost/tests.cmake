# These tests work in the folders of the command's, and one starts the command.
target_link_libraries(boost_helpers PUBLIC cli_helpers)
add_dependencies(boost_test_command trefoil_cli)
