target_link_options(net_test_connect PRIVATE "LINKER:--wrap=getaddrinfo")
