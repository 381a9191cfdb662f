file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tracer-consumerd ${sources})
target_link_libraries(tracer-consumerd PRIVATE tracer_protocol tracer_ring tracer_sink)
install(TARGETS tracer-consumerd)
