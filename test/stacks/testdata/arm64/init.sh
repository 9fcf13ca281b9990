#!/bin/busybox sh
# The first process of the arm64 machine. Each report stands between marks.
/bin/busybox --install -s /bin
mkdir -p /proc /sys /dev /tmp
mount -t proc none /proc
mount -t sysfs none /sys
mount -t devtmpfs none /dev
export OCL_ICD_VENDORS=/vendor.so
for source in probes agent; do
	/gpumemtop run --source $source --format json -o /$source.json -- sh -c '/signed && /usr/bin/python3.11 -S /script.py && /goleak' &
done
wait

: >/log
/gpumemtop report --format json -o /machine.json 2>/log &
until grep -q gpumemtop: /log; do sleep 0.1; done
timeout 120 /signed waits
kill $!
wait

for name in probes agent machine; do
	echo "=== $name"
	tr -d '\n' </$name.json | tr -s ' '
	echo "==="
done
poweroff -f
