# Defines tracer::tracer, the shared library, and tracer::static. Only the second needs liburcu's
# development files, so their absence is no error here.
find_package(Threads QUIET)
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND AND NOT TARGET PkgConfig::URCU_BP)
  pkg_check_modules(URCU_BP QUIET IMPORTED_TARGET liburcu-bp)
endif()

include("${CMAKE_CURRENT_LIST_DIR}/tracer-targets.cmake")
