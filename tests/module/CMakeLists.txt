file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(module_tests ${sources} ../kernel/fixture.cpp)
target_link_libraries(module_tests PRIVATE test_support tracer_ebpf GTest::gtest_main)
set_target_properties(module_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_dependencies(module_tests test_programs tracer_cli tracer-sessiond tracer-consumerd)

set(suite $<TARGET_FILE:module_tests>)
set(with_storm ${CMAKE_CURRENT_SOURCE_DIR}/run-storm ${suite})

function(module_test name labels)
  script_test(Module.${kernel}.${name} "guest;module;${labels}" ${ARGN})
  set_tests_properties(Module.${kernel}.${name} PROPERTIES FIXTURES_REQUIRED modules_${kernel}
    ENVIRONMENT "TRACER_TEST_BACKEND=kmod;TRACER_TEST_MODULES=${modules}")
endfunction()

foreach(kernel IN ITEMS 6.1 6.1-rt 6.12 newest)
  set(modules ${CMAKE_CURRENT_BINARY_DIR}/${kernel})
  set(build ${CMAKE_COMMAND} -E env TRACER_BUILD_FOLDER=${PROJECT_BINARY_DIR}
            ${CMAKE_CURRENT_SOURCE_DIR}/build ${kernel} ${modules})
  add_custom_target(modules_${kernel} COMMAND ${build})
  # ctest runs this whenever it runs a test that needs it, whatever its labels.
  script_test(Module.${kernel}.Builds "guest;module;slow" ${build})
  set_tests_properties(Module.${kernel}.Builds PROPERTIES FIXTURES_SETUP modules_${kernel} COST 3000)

  if(kernel STREQUAL "6.1")
    module_test(Quick "" ${guest} ${kernel} ${CMAKE_CURRENT_SOURCE_DIR}/in-quick-guest
      ${suite} Choice.ALoaded*:Events.TheExample*:Life.Unloading*:Life.AKilled*:Requests.With*
      ${kernel_tests} ${quick_kernel_tests})
    set_tests_properties(Module.${kernel}.Quick PROPERTIES COST 2000)
  endif()
  module_test(KernelSuite slow ${guest} ${kernel} sh -c "insmod \"$0\" && exec \"$@\""
    ${modules}/tracer.ko ${PROJECT_SOURCE_DIR}/tests/kernel/in-guest ${kernel_tests})
  # With little memory, there is little to use up.
  module_test(OwnSuite slow ${with_storm} --timeout 1500 --boot mem=512M ${kernel}
    ${CMAKE_CURRENT_SOURCE_DIR}/in-guest ${suite})
  # This one patches the scheduler hundreds of times, under a process that keeps running it.
  module_test(Loads slow ${guest} --take-turns ${kernel} ${suite} --gtest_filter=Life.AHundredLoads*)
  module_test(StormOn4 slow ${with_storm} --cpus 4 ${kernel} ${suite} --gtest_filter=Storm.*)
  set_tests_properties(Module.${kernel}.StormOn4 PROPERTIES PROCESSORS 4)
  # A busy host cannot make this guest's timers late.
  module_test(Clock slow ${guest} --count-instructions ${kernel} ${suite} --gtest_filter=NarrowClock.*)
endforeach()
