# Spin models of the rings. docs/ring.md says what they cover.
function(add_model_test name)
  script_test(Model.${name} "model;slow" ${CMAKE_CURRENT_SOURCE_DIR}/check ${ARGN})
endfunction()

function(add_bug model bug scenario property)
  add_model_test(${model}.${bug} ${ARGV})
endfunction()

add_model_test(rseq_ring rseq_ring)
add_bug(rseq_ring NO_HEAD_CHECK discard all_counted)
add_bug(rseq_ring NO_CEILING clocks times_in_order)
add_bug(rseq_ring FLOOR_INSIDE_SECTION clocks times_in_order)
add_bug(rseq_ring NO_WAKING discard no_wedge)
add_bug(rseq_ring FLUSH_KEEPS_TAIL discard none_twice)
add_bug(rseq_ring TRUST_THE_COPY overwrite none_torn)
add_bug(rseq_ring TRUST_HEAD_TO_THE_CELL overwrite none_torn)
add_bug(rseq_ring TRUST_THE_SNAPSHOT snapshot none_torn)

add_model_test(kernel_ring kernel_ring)
add_bug(kernel_ring TRUST_THE_HEAD discard none_torn)
add_bug(kernel_ring ENTER_UNFINISHED_LAP overwrite none_torn)
add_bug(kernel_ring CLOCK_BEFORE_HEAD clocks times_in_order)
add_bug(kernel_ring PADDING_NOT_COMMITTED discard no_wedge)

add_model_test(atomic_ring atomic_ring)
add_bug(atomic_ring NO_CHECKSUM discard none_torn)
add_bug(atomic_ring LAST_FRAME_NOT_COUNTED discard all_counted)
add_bug(atomic_ring NO_TIMEOUT discard no_wedge)
