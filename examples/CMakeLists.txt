add_executable(shop shop.c)
target_link_libraries(shop PRIVATE tracer::tracer Threads::Threads)
# For whole stacks in its flame graph.
target_compile_options(shop PRIVATE -fno-omit-frame-pointer)

add_executable(job_queue job_queue.cpp)
target_link_libraries(job_queue PRIVATE tracer::tracer Threads::Threads)

add_executable(slow_calls slow_calls.c)
target_link_libraries(slow_calls PRIVATE tracer::tracer)
