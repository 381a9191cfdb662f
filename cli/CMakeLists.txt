find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS program_options)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(tracer_cli ${sources})
set_target_properties(tracer_cli PROPERTIES OUTPUT_NAME tracer)
target_link_libraries(tracer_cli PRIVATE tracer_analysis Boost::program_options)
# Commands are described with designated initializers that leave out what they do not have.
target_compile_options(tracer_cli PRIVATE -Wno-missing-field-initializers)

install(TARGETS tracer_cli RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
install(FILES tracer.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME tracer)

if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(OUTPUT tracer.1 COMMAND tracer_cli help --man > tracer.1 DEPENDS tracer_cli)
  add_custom_target(manual_page ALL DEPENDS tracer.1)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tracer.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
