add_executable(serve_load load.c)
target_link_libraries(serve_load PRIVATE trefoil_internal)
add_executable(serve_bare bare.c)
target_link_libraries(serve_bare PRIVATE trefoil_internal)
