# A user's project, which the installation tests build against an installed or a fetched tracer.
cmake_minimum_required(VERSION 3.16)
project(outside C)

if(TRACER_REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(tracer GIT_REPOSITORY ${TRACER_REPOSITORY} GIT_TAG wanted)
  FetchContent_MakeAvailable(tracer)
else()
  find_package(tracer 0.1 REQUIRED)
endif()

add_executable(with_shared outside.c)
target_link_libraries(with_shared PRIVATE tracer::tracer)
add_executable(with_static outside.c)
target_link_libraries(with_static PRIVATE tracer::static)
