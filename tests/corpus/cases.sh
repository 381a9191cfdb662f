# shellcheck shell=bash disable=SC2154  # `run` and servers.sh set profile, server and port

# A copy of a program under a name that a finding can be checked for.
alias_of() { cp "$(command -v "$1")" "$2"; }

# Prints its port, and answers each request after 50 ms.
start_backend() {
  cat >backend.py <<'END'
import http.server, time
class Slow(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(0.05)
        self.send_response(200)
        self.end_headers()
    def log_message(self, *_):
        pass
server = http.server.HTTPServer(("127.0.0.1", 0), Slow)
print(server.server_port, flush=True)
server.serve_forever()
END
  in_background python3 backend.py >backend.port
  backend=$!
  eventually test -s backend.port
}

has_locked_row() { [[ $(psql -Atc "SELECT count(*) FROM pg_locks WHERE locktype = 'transactionid'") -ge 1 ]]; }
has_lock_waiter() { [[ $(psql -Atc 'SELECT count(*) FROM pg_locks WHERE NOT granted') == 1 ]]; }

case_make_waits_for_its_longer_job() {
  printf 'all: a b\na: ; sleep 1\nb: ; sleep 0.8\n' >Makefile
  record make -j2
  expect critical-path "waiting for sleep .*asleep on a timer.*'sleep 1'"
}

case_make_waits_for_one_slow_file() {
  echo 'int f();' >quick.cpp
  printf '#include <regex>\nbool g(const char* s) { return std::regex_match(s, std::regex(s)); }\n' >slow.cpp
  printf 'all: quick.o slow.o\n' >Makefile
  record make -j2
  expect critical-path 'waiting for cc1plus .*slow\.cpp'
}

case_a_script_starts_many_short_commands() {
  record sh -c 'seq 30 | while read -r _; do sleep 0.02; done'
  expect critical-path '30 processes named sleep'
}

case_xargs_waits_for_its_slowest_child() {
  printf '0.1\n0.9\n0.2\n0.3\n' >delays
  record xargs -a delays -P 2 -n 1 sleep
  expect critical-path "'sleep 0.9'"
}

case_a_pipeline_is_as_slow_as_xz() {
  head -c 3M /dev/urandom >noise
  record sh -c 'cat noise | xz -T1 | wc -c'
  expect critical-path 'waiting for xz .*, which was (running|waiting for a CPU)'
}

case_a_reader_waits_for_a_late_writer() {
  record sh -c '(sleep 0.5; echo late) | sort'
  expect critical-path 'waiting for sleep .*asleep' --comm sort
}

case_flock_waits_for_the_holder() {
  alias_of flock waiter
  record sh -c 'flock guarded sh -c "touch held; sleep 0.7" & until [ -e held ]; do sleep 0.01; done; ./waiter guarded true'
  expect critical-path 'waiting for sleep .*on the lock .*guarded' --comm waiter
}

case_python_waits_for_a_lock_whose_holder_sleeps() {
  record python3 -c '
import threading, time
lock = threading.Lock()
lock.acquire()
threading.Thread(target=lambda: (time.sleep(0.7), lock.release())).start()
lock.acquire()'
  expect critical-path 'waiting for python3 .*asleep on a timer.*is a thread of process python3'
}

case_python_joins_with_a_timeout() {
  record python3 -c '
import hashlib, threading
thread = threading.Thread(target=hashlib.pbkdf2_hmac, args=("sha512", b"", b"", 1500000))
thread.start()
while thread.is_alive():
    thread.join(0.05)'
  expect critical-path 'waiting for python3 .*, which was (running|waiting for a CPU).*is a thread of'
}

case_python_selects_a_pipe_with_a_timeout() {
  record python3 -c '
import select, subprocess
child = subprocess.Popen(["sleep", "0.7"], stdout=subprocess.PIPE)
while not select.select([child.stdout], [], [], 0.05)[0]:
    pass'
  expect critical-path 'waiting for sleep .*asleep'
}

case_asyncio_waits_for_its_executor() {
  record python3 -c '
import asyncio, subprocess
asyncio.run(asyncio.to_thread(subprocess.run, ["sleep", "0.9"]))'
  expect critical-path 'waiting for sleep .*asleep'
}

case_python_polls_for_a_file() {
  in_background sh -c 'until [ -e begun ]; do sleep 0.01; done; sleep 0.7; touch ready'
  record python3 -c '
import os, time
open("begun", "w").close()
while not os.path.exists("ready"):
    time.sleep(0.02)'
  expect critical-path 'asleep on a timer.*If it was polling, no event shows what for'
}

case_python_is_deadlocked_before_the_recording() {
  in_background python3 -uc 'import threading; lock = threading.Lock(); lock.acquire(); print(); lock.acquire()' >stuck
  eventually grep -q '^202 ' "/proc/$!/syscall"
  tracer -q record -o trace --profile "$profile" --pid $! --duration 0.3s
  expect critical-path 'blocked until the trace ended in futex on 0x'
}

case_an_outsider_hogs_the_cpu() {
  local cpu
  cpu=$(taskset -pc $$ | grep -oP ': \K\d+')
  alias_of sh hog
  in_background taskset -c "$cpu" nice -n -15 ./hog -c 'while :; do :; done'
  head -c 200K /dev/urandom >noise
  record taskset -c "$cpu" xz -k noise
  expect critical-path 'waiting for a CPU.*the CPU ran hog'
  expect sched 'which ran hog'
}

case_postgres_was_blocked_on_a_row_before_the_recording() {
  start_postgres
  psql -qc 'CREATE TABLE t AS SELECT 1 AS x'
  in_background psql -Atq -c 'SELECT pg_backend_pid()' -c BEGIN -c 'UPDATE t SET x = 2' \
    -c 'SELECT pg_sleep(3)' -c COMMIT >holder
  eventually has_locked_row
  psql -qc 'UPDATE t SET x = 3' &
  local waiter=$!
  eventually has_lock_waiter
  attach --profile "$profile" --pid "$server"
  wait $waiter
  detach
  expect critical-path "waiting for postgres \($(head -1 holder)\), which was asleep on a timer"
}

case_postgres_waits_past_its_deadlock_timeout_for_an_idle_transaction() {
  start_postgres -c deadlock_timeout=100ms
  psql -qc 'CREATE TABLE t AS SELECT 1 AS x'
  attach --profile "$profile" --pid "$server"
  in_background psql -Atq -c 'SELECT pg_backend_pid()' -c BEGIN -c 'UPDATE t SET x = 2' \
    -c '\! sleep 1.5' -c COMMIT >holder
  eventually has_locked_row
  local waiter
  waiter=$(psql -Atq -c 'SELECT pg_backend_pid()' -c 'UPDATE t SET x = 3')
  detach
  expect critical-path "postgres \($waiter\).*waiting for postgres \($(head -1 holder)\), which was waiting for a request from psql"
}

case_postgres_computes_in_a_worker_while_its_parent_is_idle() {
  start_postgres
  attach --profile "$profile" --pid "$server"
  psql -Atq -c 'SELECT pg_backend_pid()' -c 'SELECT sum(length(md5(g::text))) FROM generate_series(1, 600000) g' >worker
  detach
  expect critical-path "postgres \($(head -1 worker)\).* was spent (running|waiting for a CPU)"
}

case_nginx_proxies_to_a_slow_backend() {
  start_backend
  start_nginx "proxy_pass http://127.0.0.1:$(<backend.port)"
  attach --profile "$profile" --pid "$server,$backend"
  for _ in {1..8}; do fetch "$port" && sleep 0.1; done
  detach
  expect critical-path "nginx .* was busy.*waiting for python3 \($backend\), which was asleep on a timer"
  expect network "nginx .*127.0.0.1.*over 8 connections"
}

case_nginx_is_recorded_with_a_load_generator_that_mostly_sleeps() {
  start_backend
  start_nginx "proxy_pass http://127.0.0.1:$(<backend.port)"
  attach --profile "$profile" --pid $$
  for _ in {1..8}; do fetch "$port" && sleep 0.2; done
  detach
  expect critical-path "waiting for python3 \($backend\), which was asleep on a timer"
}

case_curl_waits_for_a_server_that_is_not_recorded() {
  start_backend
  record curl --silent --noproxy '*' "http://127.0.0.1:$(<backend.port)/[1-10]"
  expect critical-path "waiting for python3 \($backend\).*is not recorded"
}

case_redis_is_stalled_by_one_command() {
  start_redis
  attach --profile "$profile" --pid "$server"
  redis-cli -p "$port" debug sleep 0.5 >/dev/null
  detach
  expect critical-path 'redis-server .*asleep on a timer in clock_nanosleep'
}

case_redis_makes_its_client_wait_for_a_late_producer() {
  alias_of redis-cli consumer
  record sh -c 'redis-server --port 0 --unixsocket redis.sock --save "" --hz 1 &
    until [ -e redis.sock ]; do sleep 0.01; done
    (sleep 0.7; redis-cli -s redis.sock lpush jobs 1) &
    ./consumer -s redis.sock blpop jobs 0
    redis-cli -s redis.sock shutdown'
  expect critical-path "waiting for sleep .*'sleep 0.7'" --comm consumer
}

case_python_flushes_after_each_write() {
  record python3 -c '
import os
journal = os.open("journal", os.O_CREAT | os.O_WRONLY)
for _ in range(3000):
    os.write(journal, bytes(4096))
    os.fsync(journal)'
  expect critical-path 'in fsync on .*journal'
}

case_sqlite_commits_each_row() {
  { echo 'CREATE TABLE t (x);' && seq 400 | sed 's/.*/INSERT INTO t VALUES (&);/'; } >rows.sql
  record sqlite3 rows.db '.read rows.sql'
  expect waits 'in f(data)?sync on .*rows\.db'
}

case_dd_reads_past_the_cache() {
  dd if=/dev/urandom of=cold bs=1M count=16 conv=fsync status=none
  record dd if=cold of=/dev/null iflag=direct bs=4k status=none
  expect waits 'in read on .*cold.*ended by a disk'
}

read_asynchronously() {
  dd if=/dev/urandom of=table bs=1M count=15 conv=fsync status=none
  profile=files,io record fio --name reader --filename table --rw randread --bs 64k --direct 1 \
    --iodepth 8 --iodepth_batch 4 --ioengine "$1"
  expect files 'fio .*through table: 15(\.0)? MiB in 240 reads'
  expect io 'fio .* reads .*which took'
}
case_fio_reads_through_libaio() { read_asynchronously libaio; }
case_fio_reads_through_io_uring() { read_asynchronously io_uring; }

case_a_child_crashes() {
  alias_of sh crasher
  record sh -c 'ulimit -c 0; sleep 0.2; ./crasher -c "kill -SEGV \$\$"; true' 2>/dev/null
  expect critical-path '^Process crasher .* was killed by SIGSEGV'
}

case_make_fails() {
  printf 'all: ; false\n' >Makefile
  record make 2>/dev/null || true
  expect cpu '^Process make .* failed with exit status 2'
}
