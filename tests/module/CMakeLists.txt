file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(module_tests ${sources} ../kernel/fixture.cpp)
target_link_libraries(module_tests PRIVATE test_support tracer_ebpf GTest::gtest_main)
set_target_properties(module_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_dependencies(module_tests test_programs tracer_cli tracer-sessiond tracer-consumerd)

set(guest ${PROJECT_SOURCE_DIR}/tests/guest/run)
set(suite $<TARGET_FILE:module_tests>)
set(with_storm ${CMAKE_CURRENT_SOURCE_DIR}/run-storm ${suite})

function(module_test name)
  add_test(NAME Module.${kernel}.${name} COMMAND ${ARGN})
  set_tests_properties(Module.${kernel}.${name} PROPERTIES
    LABELS "guest;module" SKIP_RETURN_CODE 77 TIMEOUT 1800
    ENVIRONMENT "TRACER_TEST_BACKEND=kmod;TRACER_TEST_MODULES=${modules}")
  if(name STREQUAL "Builds")
    set_tests_properties(Module.${kernel}.${name} PROPERTIES FIXTURES_SETUP modules_${kernel})
  else()
    set_tests_properties(Module.${kernel}.${name} PROPERTIES FIXTURES_REQUIRED modules_${kernel})
  endif()
endfunction()

foreach(kernel IN ITEMS 6.1 6.1-rt 6.12)
  set(modules ${CMAKE_CURRENT_BINARY_DIR}/${kernel})
  set(build ${CMAKE_COMMAND} -E env TRACER_BUILD_FOLDER=${PROJECT_BINARY_DIR}
            ${CMAKE_CURRENT_SOURCE_DIR}/build ${kernel} ${modules})
  add_custom_target(modules_${kernel} COMMAND ${build})
  module_test(Builds ${build})

  module_test(KernelSuite ${guest} --timeout 1500 ${kernel} sh -c "insmod \"$0\" && exec \"$@\""
    ${modules}/tracer.ko ${PROJECT_SOURCE_DIR}/tests/kernel/in-guest $<TARGET_FILE:kernel_tests>)
  # With little memory, there is little to use up.
  module_test(OwnSuite ${with_storm} --timeout 1500 --boot mem=512M ${kernel}
    ${CMAKE_CURRENT_SOURCE_DIR}/in-guest ${suite})
  # This one patches the scheduler hundreds of times, under a process that keeps running it.
  module_test(Loads ${guest} --take-turns ${kernel} ${suite} --gtest_filter=Life.AHundredLoads*)
  module_test(StormOn4 ${with_storm} --cpus 4 ${kernel} ${suite} --gtest_filter=Storm.*)
  # Any other guest is mostly busy on one CPU at a time.
  set_tests_properties(Module.${kernel}.StormOn4 PROPERTIES PROCESSORS 2)
  # A busy host cannot make this guest's timers late.
  module_test(Clock ${guest} --count-instructions ${kernel} ${suite} --gtest_filter=NarrowClock.*)
endforeach()
