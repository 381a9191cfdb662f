# Parsing library headers is most of the time that a file takes to compile. Precompiling them costs
# about two files' worth, so it pays only in targets that have many.
function(precompile target)
  if(TARGET ${target})
    target_precompile_headers(${target} PRIVATE
      <algorithm> <filesystem> <functional> <map> <memory> <optional> <thread> <fmt/core.h>)
    # ccache needs this to see which precompiled header a file used.
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)
  endif()
endfunction()

precompile(tracer_analysis)
precompile(tracer_cli)
precompile(tracer-sessiond)
precompile(tracer_bench)
