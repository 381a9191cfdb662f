# Headers, tracer.pc and the CMake package. None holds an absolute path, so that an installed tree
# works from any prefix.
include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME development)

install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/tracer TYPE INCLUDE)

file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" pc_to_prefix ${pc_to_prefix})
file(RELATIVE_PATH pc_libdir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH pc_includedir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(tracer.pc.in tracer.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tracer.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tracer)
write_basic_package_version_file(tracer-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT tracer NAMESPACE tracer:: FILE tracer-targets.cmake DESTINATION ${package_folder})
install(FILES tracer-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/tracer-config-version.cmake
        DESTINATION ${package_folder})
