/*
 * A shop that takes a few orders.
 *
 *   tracer record -o trace -u 'shop:*,tracer:printf' -- shop
 *   tracer view trace
 */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>

#include <tracer/tracepoint.h>

enum Payment { CARD, TRANSFER, VOUCHER };

TRACER_ENUM(payment, (card, CARD), (transfer, TRANSFER), (voucher, VOUCHER));
TRACER_SPAN_EVENT(shop, order, (u32, order), (sequence(u32), items));
TRACER_EVENT(shop, checkout, (u32, order), (i64, cents), (enumeration(payment), payment));
TRACER_EVENT_LEVEL(shop, sold_out, WARNING, (string, product));

struct product {
  const char* name;
  int64_t cents;
  unsigned in_stock;
};

struct order {
  uint32_t number;
  enum Payment payment;
  size_t item_count;
  uint32_t items[3]; /* indexes into the catalogue */
};

static struct product catalogue[] = {{"tea", 450, 10}, {"teapot", 2900, 1}, {"crème", 320, 5}};

static bool take_from_stock(struct product* product) {
  if (product->in_stock == 0) {
    TRACER_EMIT(shop, sold_out, product->name);
    return false;
  }
  if (--product->in_stock == 0) TRACER_PRINTF("sold the last %s", product->name);
  return true;
}

static void print_receipt(uint32_t order, int64_t cents) {
  TRACER_SPAN(shop, receipt);
  printf("order %" PRIu32 ": %" PRId64 ".%02" PRId64 "\n", order, cents / 100, cents % 100);
}

static void serve(const struct order* order) {
  TRACER_SPAN(shop, order, order->number, order->items, order->item_count);
  int64_t cents = 0;
  for (size_t item = 0; item < order->item_count; ++item) {
    struct product* product = &catalogue[order->items[item]];
    if (take_from_stock(product)) cents += product->cents;
  }
  TRACER_EMIT(shop, checkout, order->number, cents, order->payment);
  print_receipt(order->number, cents);
}

int main(void) {
  static const struct order orders[] = {
      {1001, CARD, 2, {0, 1}}, {1002, VOUCHER, 1, {2}}, {1003, TRANSFER, 3, {0, 1, 2}}};
  for (size_t order = 0; order < sizeof orders / sizeof *orders; ++order) serve(&orders[order]);
  return 0;
}
