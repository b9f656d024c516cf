file(GLOB parts CONFIGURE_DEPENDS *.c)
list(FILTER parts EXCLUDE REGEX "/main\\.c$")
add_library(trefoil_commands STATIC ${parts})
target_link_libraries(trefoil_commands PUBLIC trefoil_internal)

# The Python package, and a project that takes Trefoil in, build only the library and may lack this.
if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  set(required REQUIRED)
endif()
pkg_check_modules(TREFOIL_HTTP ${required} libmicrohttpd>=0.9.71)
target_include_directories(trefoil_commands SYSTEM PRIVATE ${TREFOIL_HTTP_INCLUDE_DIRS})
target_link_libraries(trefoil_commands PRIVATE ${TREFOIL_HTTP_LINK_LIBRARIES})

# The library is linked in, so that the program can be copied to another host by itself.
add_executable(trefoil_cli main.c)
target_link_libraries(trefoil_cli PRIVATE trefoil_commands)
set_target_properties(trefoil_cli PROPERTIES OUTPUT_NAME trefoil
                                             RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
