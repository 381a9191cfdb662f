/*
 * A shop that takes a few orders.
 *
 *   tracer record -o trace -u 'shop:*,tracer:printf' -- shop
 *   tracer view trace
 *
 * On a busy day a few orders are very slow, and the tracer says why:
 *
 *   tracer record -o trace --profile all -- shop busy
 *   tracer report trace
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <tracer/tracepoint.h>

enum Payment { CARD, TRANSFER, VOUCHER };

TRACER_ENUM(payment, (card, CARD), (transfer, TRANSFER), (voucher, VOUCHER));
TRACER_SPAN_EVENT(shop, order, (u32, order), (sequence(u32), items));
TRACER_EVENT(shop, checkout, (u32, order), (i64, cents), (string, path),
             (enumeration(payment), payment));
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

static pthread_mutex_t stock_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_closing;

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

static int64_t fill_basket(const struct order* order) {
  int64_t cents = 0;
  pthread_mutex_lock(&stock_lock);
  for (size_t item = 0; item < order->item_count; ++item) {
    struct product* product = &catalogue[order->items[item]];
    if (take_from_stock(product)) cents += product->cents;
  }
  pthread_mutex_unlock(&stock_lock);
  return cents;
}

/* Not inlined, so that a probe can be tried on it. */
__attribute__((noinline)) void checkout(const struct order* order, int64_t cents) {
  TRACER_EMIT(shop, checkout, order->number, cents, "/cart/pay", order->payment);
  print_receipt(order->number, cents);
}

static void serve(const struct order* order) {
  TRACER_SPAN(shop, order, order->number, order->items, order->item_count);
  checkout(order, fill_basket(order));
}

/* Its flaw: it keeps the lock while it waits for the supplier. */
static void* restock(void* unused) {
  prctl(PR_SET_NAME, "restock");
  while (!is_closing) {
    usleep(60000);
    pthread_mutex_lock(&stock_lock);
    usleep(25000);
    for (size_t index = 0; index < sizeof catalogue / sizeof *catalogue; ++index)
      catalogue[index].in_stock += 100;
    pthread_mutex_unlock(&stock_lock);
  }
  return unused;
}

__attribute__((noinline)) static uint32_t choose_product(uint32_t seed) {
  for (int round = 0; round < 200000; ++round) seed = (seed ^ seed >> 15U) * 2246822519U + 1;
  return seed % (sizeof catalogue / sizeof *catalogue);
}

static int have_busy_day(void) {
  pthread_t keeper;
  if (pthread_create(&keeper, NULL, restock, NULL) != 0) return 1;
  for (uint32_t number = 1; number <= 200; ++number) {
    serve(&(struct order){number, CARD, 1, {choose_product(number)}});
    usleep(500);
  }
  is_closing = true;
  return pthread_join(keeper, NULL);
}

int main(int count, char** arguments) {
  if (count > 1 && strcmp(arguments[1], "busy") == 0) return have_busy_day();
  static const struct order orders[] = {
      {1001, CARD, 2, {0, 1}}, {1002, VOUCHER, 1, {2}}, {1003, TRANSFER, 3, {0, 1, 2}}};
  for (size_t order = 0; order < sizeof orders / sizeof *orders; ++order) serve(&orders[order]);
  return 0;
}
