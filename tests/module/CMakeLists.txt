file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(module_tests ${sources} ../kernel/fixture.cpp)
target_link_libraries(module_tests PRIVATE test_support GTest::gtest_main)
# Compiled as one file, the suite reads its headers once.
set_target_properties(module_tests PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests
  UNITY_BUILD ${TRACER_PRECOMPILE} UNITY_BUILD_BATCH_SIZE 0)
add_dependencies(module_tests test_programs tracer_cli tracer-sessiond tracer-consumerd)

set(guest ${PROJECT_SOURCE_DIR}/tests/guest/run)
set(suite $<TARGET_FILE:module_tests>)

# Emulation is slow, so each kernel runs a share of the entries unless all are asked for.
option(TRACER_ALL_MODULE_TESTS "Run every test of the kernel module on every kernel" OFF)
set(share_6.1 Builds KernelSuite StormOn2 Events Life Choice Requests Clock)
set(share_6.1-rt Builds StormOn4 Events Life)
set(share_6.12 Builds KernelSuite StormOn4 Events Choice Requests)

function(module_test name)
  if(NOT TRACER_ALL_MODULE_TESTS AND NOT name IN_LIST share_${kernel})
    return()
  endif()
  add_test(NAME Module.${kernel}.${name} COMMAND ${ARGN})
  set_tests_properties(Module.${kernel}.${name} PROPERTIES
    LABELS "guest;module" PROCESSORS 2 SKIP_RETURN_CODE 77 TIMEOUT 1500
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

  module_test(KernelSuite ${guest} --timeout 900 ${kernel} sh -c "insmod \"$0\" && exec \"$@\""
    ${modules}/tracer.ko ${PROJECT_SOURCE_DIR}/tests/kernel/in-guest $<TARGET_FILE:kernel_tests>)
  foreach(cpus IN ITEMS 2 4)
    module_test(StormOn${cpus} ${CMAKE_CURRENT_SOURCE_DIR}/run-storm ${kernel} ${cpus} ${suite})
  endforeach()
  module_test(Events ${guest} ${kernel} ${suite} --gtest_filter=Events.*)
  module_test(Life ${guest} ${kernel} ${suite} --gtest_filter=Life.*)
  module_test(Choice ${guest} ${kernel} ${suite} --gtest_filter=Choice.*)
  # With little memory, there is little to use up.
  module_test(Requests ${guest} --boot mem=512M ${kernel} ${suite} --gtest_filter=Requests.*)
  # A busy host cannot make this guest's timers late.
  module_test(Clock ${guest} --count-instructions ${kernel} ${suite} --gtest_filter=NarrowClock.*)
endforeach()
