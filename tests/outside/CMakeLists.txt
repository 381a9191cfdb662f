# A user's project, built against an installed tracer by the installation tests.
cmake_minimum_required(VERSION 3.16)
project(outside C)

find_package(tracer 0.1 REQUIRED)

add_executable(with_shared outside.c)
target_link_libraries(with_shared PRIVATE tracer::tracer)
add_executable(with_static outside.c)
target_link_libraries(with_static PRIVATE tracer::static)
