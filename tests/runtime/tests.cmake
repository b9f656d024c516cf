target_link_options(runtime_test_memory PRIVATE ${TEST_SCARCITY})
target_link_options(runtime_test_host_memory PRIVATE
                    "LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free")
