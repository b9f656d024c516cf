target_link_options(check_test_memory PRIVATE LINKER:--wrap=calloc)
