target_link_options(net_test_connect PRIVATE "LINKER:--wrap=getaddrinfo")
target_link_options(net_test_failures PRIVATE "LINKER:--wrap=zmq_socket_monitor")
target_link_options(net_test_memory PRIVATE ${TEST_SCARCITY} "LINKER:--wrap=pthread_cond_clockwait")
target_link_options(net_test_privacy PRIVATE "LINKER:--wrap=trf_heartbeat_read")
