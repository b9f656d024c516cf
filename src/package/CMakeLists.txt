# libtrefoil, and what installs it: cmake --install, a CMake package, pkg-config, a .deb and
# the Python package.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# All of its code comes from trefoil_internal, but a target needs a source of its own.
file(CONFIGURE OUTPUT library.c CONTENT "#include <trefoil/types.h>\n")
add_library(trefoil_library SHARED ${CMAKE_CURRENT_BINARY_DIR}/library.c)
add_library(trefoil::trefoil ALIAS trefoil_library)
add_library(trefoil ALIAS trefoil_library)
target_include_directories(trefoil_library PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(trefoil_library INTERFACE c_std_11)
target_link_libraries(trefoil_library PRIVATE trefoil_internal)
target_link_options(trefoil_library PRIVATE
  "LINKER:--whole-archive,$<TARGET_FILE:trefoil_internal>,--no-whole-archive"
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(trefoil_library PROPERTIES
  OUTPUT_NAME trefoil EXPORT_NAME trefoil
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# A project that takes Trefoil in decides for itself what it installs.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

# For pyproject.toml: the file without its links. A name that ends in .so would pass for a module.
install(PROGRAMS $<TARGET_FILE:trefoil_library> DESTINATION trefoil RENAME libtrefoil.so.0
        COMPONENT python EXCLUDE_FROM_ALL)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/trefoil)
install(TARGETS trefoil_library trefoil_cli EXPORT trefoil)
install(EXPORT trefoil NAMESPACE trefoil:: FILE trefoil-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(trefoil-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/trefoil-config-version.cmake
        DESTINATION ${package_folder})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/trefoil TYPE INCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/docs/trefoil.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ TYPE DOC PATTERN trefoil.1 EXCLUDE)
install(PROGRAMS ${PROJECT_SOURCE_DIR}/scripts/run-party ${PROJECT_SOURCE_DIR}/scripts/run-local
        DESTINATION ${CMAKE_INSTALL_DATADIR}/trefoil)
# systemd looks in lib/, whatever the folder for libraries is.
install(FILES trefoil-serve@.service DESTINATION lib/systemd/system)
install(FILES trefoil.sysusers DESTINATION lib/sysusers.d RENAME trefoil.conf)

# Paths start from the file's own folder, so that they hold under any prefix.
file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(trefoil.pc.in trefoil.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/trefoil.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Trefoil project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "The trefoil command, and libtrefoil with its headers, for inference and\ntraining on data that no single party may see.")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/postinst)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
include(CPack)
