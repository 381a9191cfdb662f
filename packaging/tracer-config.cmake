# Defines tracer::tracer, the shared library, and tracer::static.
find_package(Threads QUIET)

include("${CMAKE_CURRENT_LIST_DIR}/tracer-targets.cmake")
