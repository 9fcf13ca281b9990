#!/bin/busybox sh
# The first process of a test machine. Each report stands between marks.
/bin/busybox --install -s /bin
mount -t proc none /proc
mount -t sysfs none /sys
mount -t devtmpfs none /dev
exec >/dev/ttyS1 2>&1
stty -F /dev/ttyS1 raw

await() { until grep -q "$2" "$1"; do sleep 0.1; done; }
show() { echo "=== $1"; cat "$2"; echo "==="; }

uname -r
gpumemtop run --format json -o /run.json -- actor load /fresh.so alloc 100 thread alloc 28 fork alloc 5 exec load /fresh.so alloc 7 free
show run /run.json

mkfifo /go
actor load /old.so alloc 1 say ready wait </go >/old.log &
exec 3>/go
await /old.log ready
: >/tracer.log
gpumemtop report --format json -o /wide.json 2>/tracer.log 3>&- &
tracer=$!
await /tracer.log gpumemtop:
cat /tracer.log
actor load /old.so alloc 128 alloc 64 free outlive churn 100 kill
actor load /fresh.so alloc 3
kill $tracer
wait $tracer
show wide /wide.json
poweroff -f
