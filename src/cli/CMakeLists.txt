file(GLOB parts CONFIGURE_DEPENDS *.c)
list(FILTER parts EXCLUDE REGEX "/main\\.c$")
add_library(trefoil_commands STATIC ${parts})
target_link_libraries(trefoil_commands PUBLIC trefoil_internal)

# The library is linked in, so that the program can be copied to another host by itself.
add_executable(trefoil_cli main.c)
target_link_libraries(trefoil_cli PRIVATE trefoil_commands)
set_target_properties(trefoil_cli PROPERTIES OUTPUT_NAME trefoil
                                             RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
