/* SPDX-License-Identifier: MIT */
/*
 * Lists in the preprocessor. A list has 0 to 64 items and then one more, which only marks its end:
 * before C23 and C++20, "..." must not be empty.
 *
 * A parameter `e` is always empty. Pasting it to an argument keeps that argument from being
 * expanded, so that a field may be called errno and a level DEBUG.
 */
#ifndef TRACER_DETAIL_LIST_H
#define TRACER_DETAIL_LIST_H

#define TRACER_DETAIL_JOIN(a, b) TRACER_DETAIL_JOIN_(a, b)
#define TRACER_DETAIL_JOIN_(a, b) a##b
#define TRACER_DETAIL_UNPACK(...) __VA_ARGS__
#define TRACER_DETAIL_UNIQUE TRACER_DETAIL_JOIN(tracer_detail_local_, __COUNTER__)

/* Expands to m(, c, number, item) for each item. The numbers count down to 1. */
#define TRACER_DETAIL_EACH(e, m, c, ...)                                         \
  TRACER_DETAIL_JOIN(TRACER_DETAIL_EACH_, TRACER_DETAIL_COUNT(, e##__VA_ARGS__)) \
  (, m, c, e##__VA_ARGS__)

/* clang-format off */
#define TRACER_DETAIL_COUNT(e, ...) TRACER_DETAIL_PICK(e##__VA_ARGS__, \
  64, 63, 62, 61, 60, 59, 58, 57, 56, 55, 54, 53, 52, 51, 50, 49, 48, 47, 46, 45, 44, 43, 42, \
  41, 40, 39, 38, 37, 36, 35, 34, 33, 32, 31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, \
  18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, ~)

/* 0 for an empty list, otherwise 1. */
#define TRACER_DETAIL_ANY(...) TRACER_DETAIL_PICK(__VA_ARGS__, \
  1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, \
  1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, \
  1, 1, 0, ~)

#define TRACER_DETAIL_PICK( \
  a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15, a16, a17, a18, a19, \
  a20, a21, a22, a23, a24, a25, a26, a27, a28, a29, a30, a31, a32, a33, a34, a35, a36, a37, \
  a38, a39, a40, a41, a42, a43, a44, a45, a46, a47, a48, a49, a50, a51, a52, a53, a54, a55, \
  a56, a57, a58, a59, a60, a61, a62, a63, a64, picked, ...) picked

#define TRACER_DETAIL_EACH_0(e, m, c, end)
#define TRACER_DETAIL_EACH_1(e,m,c,a,...) m(,c,1,e##a) TRACER_DETAIL_EACH_0(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_2(e,m,c,a,...) m(,c,2,e##a) TRACER_DETAIL_EACH_1(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_3(e,m,c,a,...) m(,c,3,e##a) TRACER_DETAIL_EACH_2(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_4(e,m,c,a,...) m(,c,4,e##a) TRACER_DETAIL_EACH_3(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_5(e,m,c,a,...) m(,c,5,e##a) TRACER_DETAIL_EACH_4(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_6(e,m,c,a,...) m(,c,6,e##a) TRACER_DETAIL_EACH_5(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_7(e,m,c,a,...) m(,c,7,e##a) TRACER_DETAIL_EACH_6(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_8(e,m,c,a,...) m(,c,8,e##a) TRACER_DETAIL_EACH_7(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_9(e,m,c,a,...) m(,c,9,e##a) TRACER_DETAIL_EACH_8(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_10(e,m,c,a,...) m(,c,10,e##a) TRACER_DETAIL_EACH_9(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_11(e,m,c,a,...) m(,c,11,e##a) TRACER_DETAIL_EACH_10(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_12(e,m,c,a,...) m(,c,12,e##a) TRACER_DETAIL_EACH_11(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_13(e,m,c,a,...) m(,c,13,e##a) TRACER_DETAIL_EACH_12(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_14(e,m,c,a,...) m(,c,14,e##a) TRACER_DETAIL_EACH_13(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_15(e,m,c,a,...) m(,c,15,e##a) TRACER_DETAIL_EACH_14(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_16(e,m,c,a,...) m(,c,16,e##a) TRACER_DETAIL_EACH_15(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_17(e,m,c,a,...) m(,c,17,e##a) TRACER_DETAIL_EACH_16(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_18(e,m,c,a,...) m(,c,18,e##a) TRACER_DETAIL_EACH_17(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_19(e,m,c,a,...) m(,c,19,e##a) TRACER_DETAIL_EACH_18(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_20(e,m,c,a,...) m(,c,20,e##a) TRACER_DETAIL_EACH_19(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_21(e,m,c,a,...) m(,c,21,e##a) TRACER_DETAIL_EACH_20(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_22(e,m,c,a,...) m(,c,22,e##a) TRACER_DETAIL_EACH_21(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_23(e,m,c,a,...) m(,c,23,e##a) TRACER_DETAIL_EACH_22(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_24(e,m,c,a,...) m(,c,24,e##a) TRACER_DETAIL_EACH_23(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_25(e,m,c,a,...) m(,c,25,e##a) TRACER_DETAIL_EACH_24(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_26(e,m,c,a,...) m(,c,26,e##a) TRACER_DETAIL_EACH_25(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_27(e,m,c,a,...) m(,c,27,e##a) TRACER_DETAIL_EACH_26(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_28(e,m,c,a,...) m(,c,28,e##a) TRACER_DETAIL_EACH_27(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_29(e,m,c,a,...) m(,c,29,e##a) TRACER_DETAIL_EACH_28(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_30(e,m,c,a,...) m(,c,30,e##a) TRACER_DETAIL_EACH_29(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_31(e,m,c,a,...) m(,c,31,e##a) TRACER_DETAIL_EACH_30(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_32(e,m,c,a,...) m(,c,32,e##a) TRACER_DETAIL_EACH_31(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_33(e,m,c,a,...) m(,c,33,e##a) TRACER_DETAIL_EACH_32(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_34(e,m,c,a,...) m(,c,34,e##a) TRACER_DETAIL_EACH_33(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_35(e,m,c,a,...) m(,c,35,e##a) TRACER_DETAIL_EACH_34(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_36(e,m,c,a,...) m(,c,36,e##a) TRACER_DETAIL_EACH_35(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_37(e,m,c,a,...) m(,c,37,e##a) TRACER_DETAIL_EACH_36(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_38(e,m,c,a,...) m(,c,38,e##a) TRACER_DETAIL_EACH_37(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_39(e,m,c,a,...) m(,c,39,e##a) TRACER_DETAIL_EACH_38(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_40(e,m,c,a,...) m(,c,40,e##a) TRACER_DETAIL_EACH_39(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_41(e,m,c,a,...) m(,c,41,e##a) TRACER_DETAIL_EACH_40(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_42(e,m,c,a,...) m(,c,42,e##a) TRACER_DETAIL_EACH_41(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_43(e,m,c,a,...) m(,c,43,e##a) TRACER_DETAIL_EACH_42(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_44(e,m,c,a,...) m(,c,44,e##a) TRACER_DETAIL_EACH_43(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_45(e,m,c,a,...) m(,c,45,e##a) TRACER_DETAIL_EACH_44(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_46(e,m,c,a,...) m(,c,46,e##a) TRACER_DETAIL_EACH_45(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_47(e,m,c,a,...) m(,c,47,e##a) TRACER_DETAIL_EACH_46(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_48(e,m,c,a,...) m(,c,48,e##a) TRACER_DETAIL_EACH_47(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_49(e,m,c,a,...) m(,c,49,e##a) TRACER_DETAIL_EACH_48(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_50(e,m,c,a,...) m(,c,50,e##a) TRACER_DETAIL_EACH_49(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_51(e,m,c,a,...) m(,c,51,e##a) TRACER_DETAIL_EACH_50(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_52(e,m,c,a,...) m(,c,52,e##a) TRACER_DETAIL_EACH_51(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_53(e,m,c,a,...) m(,c,53,e##a) TRACER_DETAIL_EACH_52(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_54(e,m,c,a,...) m(,c,54,e##a) TRACER_DETAIL_EACH_53(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_55(e,m,c,a,...) m(,c,55,e##a) TRACER_DETAIL_EACH_54(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_56(e,m,c,a,...) m(,c,56,e##a) TRACER_DETAIL_EACH_55(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_57(e,m,c,a,...) m(,c,57,e##a) TRACER_DETAIL_EACH_56(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_58(e,m,c,a,...) m(,c,58,e##a) TRACER_DETAIL_EACH_57(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_59(e,m,c,a,...) m(,c,59,e##a) TRACER_DETAIL_EACH_58(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_60(e,m,c,a,...) m(,c,60,e##a) TRACER_DETAIL_EACH_59(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_61(e,m,c,a,...) m(,c,61,e##a) TRACER_DETAIL_EACH_60(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_62(e,m,c,a,...) m(,c,62,e##a) TRACER_DETAIL_EACH_61(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_63(e,m,c,a,...) m(,c,63,e##a) TRACER_DETAIL_EACH_62(,m,c,e##__VA_ARGS__)
#define TRACER_DETAIL_EACH_64(e,m,c,a,...) m(,c,64,e##a) TRACER_DETAIL_EACH_63(,m,c,e##__VA_ARGS__)
/* clang-format on */

#endif
