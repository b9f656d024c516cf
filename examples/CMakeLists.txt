# Each NAME.c is the program examples/NAME. It sees only what an installed Trefoil offers.
file(GLOB examples CONFIGURE_DEPENDS *.c)
foreach(source ${examples})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE trefoil::trefoil m)
endforeach()
