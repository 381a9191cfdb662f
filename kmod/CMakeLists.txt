# The module is built against the user's kernel, so only its sources are installed.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME module)
set(destination src/tracer-${PROJECT_VERSION})
configure_file(dkms.conf.in dkms.conf @ONLY)
file(GLOB sources CONFIGURE_DEPENDS *.c *.h)
list(FILTER sources EXCLUDE REGEX "\\.mod\\.c$")
install(FILES ${sources} Kbuild Makefile ${CMAKE_CURRENT_BINARY_DIR}/dkms.conf
  DESTINATION ${destination})
install(DIRECTORY core hooks DESTINATION ${destination} FILES_MATCHING PATTERN *.[ch])
install(FILES example/Kbuild example/tracer_example.c DESTINATION ${destination}/example)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/tracer/abi
  DESTINATION ${destination}/include/tracer)
