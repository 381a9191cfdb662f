# shellcheck shell=bash
# What the scripts that `run` starts in a guest share.

[[ -d /run/changes ]] || { echo "this changes the system, so it runs only under tests/guest/overlay" && exit 2; }

# The shared folder is not cached, so programs start far sooner from a copy.
cp -r /run/share/prefix /run/share/{shop,slow_calls} /opt
libraries=$(dirname "$(find /opt/prefix -name libtracer.so)")
export PATH=/opt/prefix/bin:$PATH LD_LIBRARY_PATH=$libraries PKG_CONFIG_PATH=$libraries/pkgconfig
passes=0 failures=0

# Without useradd, which takes seconds here.
add_users() {
  local name id=4000
  for name; do
    echo "$name:x:$((++id)):$id::/:/bin/sh" >>/etc/passwd
    grep -q "^$name:" /etc/group || echo "$name:x:$id:" >>/etc/group
  done
}

# Each argument is a command line of the tracer's.
given() {
  local line
  for line; do eval "tracer -q $line"; done
}

passed() {
  echo "ok      $1"
  ((++passes))
}

# failed WHAT LOG
failed() {
  echo "FAILED  $1"
  sed 's/^/        /' "$2" | tail -n 30
  ((++failures))
}

# conclude LEAST: fewer cases than that mean that they are no longer found.
conclude() {
  echo "$passes passed, $failures failed"
  ((failures == 0 && passes >= $1))
}
