file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
pkg_check_modules(KERNEL_LIBRARIES REQUIRED IMPORTED_TARGET libbpf libelf libtraceevent)

# A library, so that tests can run filters as eBPF without a daemon.
set(ebpf_sources ${sources})
list(FILTER ebpf_sources INCLUDE REGEX
     "/kernel/bpf/(assembler|generator|loader|maps|filter_code|text_code)\\.cpp$")
list(REMOVE_ITEM sources ${ebpf_sources})
add_library(tracer_ebpf STATIC ${ebpf_sources})
target_link_libraries(tracer_ebpf PUBLIC tracer_ctf tracer_filter PkgConfig::KERNEL_LIBRARIES)

add_executable(tracer-sessiond ${sources})
target_link_libraries(tracer-sessiond PRIVATE tracer_ebpf)
include(${PROJECT_SOURCE_DIR}/cmake/syscall_names.cmake)
generate_syscall_names(${CMAKE_CURRENT_BINARY_DIR}/generated)
target_include_directories(tracer-sessiond PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_dependencies(tracer-sessiond tracer-consumerd)
install(TARGETS tracer-sessiond)
