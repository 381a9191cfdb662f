file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tracer-consumerd ${sources})
target_link_libraries(tracer-consumerd PRIVATE tracer_ctf tracer_protocol)
install(TARGETS tracer-consumerd)
