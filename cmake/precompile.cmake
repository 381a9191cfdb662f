# Parsing library headers is much of the time that a file takes to compile. Precompiling them costs
# more than a small folder would gain, so all folders share one copy.
find_package(fmt REQUIRED)
set(headers <algorithm> <filesystem> <functional> <map> <memory> <optional> <thread> <fmt/core.h>)
# ccache needs this to see which precompiled header a file used.
set(for_ccache $<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)

file(CONFIGURE OUTPUT no_code.cpp CONTENT "")
add_library(precompiled_headers OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/no_code.cpp)
target_link_libraries(precompiled_headers PRIVATE fmt::fmt)
target_precompile_headers(precompiled_headers PRIVATE ${headers})
target_compile_options(precompiled_headers PRIVATE ${for_ccache})

folder_targets(targets)
foreach(target IN LISTS targets)
  get_target_property(type ${target} TYPE)
  if(NOT type STREQUAL "INTERFACE_LIBRARY")
    target_precompile_headers(${target} REUSE_FROM precompiled_headers)
    target_compile_options(${target} PRIVATE ${for_ccache})
  endif()
endforeach()

# It is compiled with other options.
if(TARGET tracer_bench)
  target_precompile_headers(tracer_bench PRIVATE ${headers})
  target_compile_options(tracer_bench PRIVATE ${for_ccache})
endif()
