include(CheckCXXCompilerFlag)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tracer_objects OBJECT ${sources})
target_include_directories(tracer_objects PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
set_target_properties(tracer_objects PROPERTIES UNITY_BUILD OFF
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
# No C++ run time, and thread-local storage that needs neither a call nor an allocation.
target_compile_options(tracer_objects PRIVATE
  -fno-exceptions -fno-rtti -ftls-model=initial-exec -fno-plt
  -U_GLIBCXX_ASSERTIONS)
# The declarations in the public headers say nothrow for the definitions too.
target_compile_options(tracer_objects PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-missing-exception-spec>)
if(TRACER_SANITIZE)
  target_compile_options(tracer_objects PRIVATE -fno-sanitize=vptr)
  # This check needs the C++ run time.
  target_compile_options(tracer_objects PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
  target_compile_definitions(tracer_objects PRIVATE TRACER_CHECKS_ITSELF)
endif()
# Many Intel cores cannot cache decoded jumps that cross a 32-byte boundary.
check_cxx_compiler_flag(-Wa,-mbranches-within-32B-boundaries TRACER_CAN_ALIGN_BRANCHES)
if(TRACER_CAN_ALIGN_BRANCHES)
  target_compile_options(tracer_objects PRIVATE -Wa,-mbranches-within-32B-boundaries)
endif()

add_library(tracer SHARED $<TARGET_OBJECTS:tracer_objects>)
add_library(tracer_static STATIC $<TARGET_OBJECTS:tracer_objects>)
add_library(tracer::tracer ALIAS tracer)
add_library(tracer::static ALIAS tracer_static)
foreach(library tracer tracer_static)
  target_include_directories(${library} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${library} PRIVATE Threads::Threads)
endforeach()
set_target_properties(tracer_static PROPERTIES OUTPUT_NAME tracer EXPORT_NAME static)
set_target_properties(tracer PROPERTIES VERSION 1.0.0 SOVERSION 1
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/libtracer.map)
# nodelete: the helper thread, and the kernel's pointer to a restartable sequence, outlive dlclose.
target_link_options(tracer PRIVATE -static-libgcc LINKER:-z,nodelete LINKER:-z,now LINKER:--as-needed
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libtracer.map)

target_link_options(tracer_static INTERFACE LINKER:-z,nodelete)

install(TARGETS tracer tracer_static EXPORT tracer
  LIBRARY COMPONENT library NAMELINK_COMPONENT development ARCHIVE COMPONENT development)
install(FILES libtracer.3 DESTINATION ${CMAKE_INSTALL_MANDIR}/man3 COMPONENT development)
