add_library(link_wire STATIC wire.c)
target_include_directories(link_wire PUBLIC .)
add_executable(link_relay main.c)
target_link_libraries(link_relay PRIVATE link_wire)
