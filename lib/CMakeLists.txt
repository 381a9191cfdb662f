find_package(fmt REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)

# One static library a folder, made of every source in it.
function(tracer_library folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(tracer_${folder} STATIC ${sources})
  target_link_libraries(tracer_${folder} PUBLIC ${ARGN})
endfunction()

tracer_library(base fmt::fmt Threads::Threads)
target_include_directories(tracer_base PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(tracer_base PUBLIC TRACER_VERSION="${PROJECT_VERSION}")
tracer_library(protocol tracer_base nlohmann_json::nlohmann_json)
tracer_library(ring tracer_base)
tracer_library(filter tracer_protocol)
tracer_library(ctf tracer_protocol tracer_ring)
