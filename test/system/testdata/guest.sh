# Runs in a test machine: see testrig.OnDebianKernels.
mkdir -p /tmp
sh /harms >/output
show untraced /output

gpumemtop run --source probes --format json -o /run.json -- sh -c '
	actor tag life load /fresh.so alloc 100 thread alloc 28 fork alloc 5 exec tag life load /fresh.so alloc 7 free
	sh /harms' >/output
show "under run" /output
show run /run.json

mkfifo /go
actor tag old load /old.so alloc 1 say ready wait </go >/old.log &
exec 3>/go
await /old.log ready
gpumemtop report --deep --format json -o /wide.json 2>/tracer.log 3>&- &
tracer=$!
await /tracer.log gpumemtop:
cat /tracer.log
actor tag patient load /old.so probed nap 500 alloc 128 alloc 64 free churn 100 kill
actor tag hasty load /fresh.so alloc 3
AWAIT_PROBES=1 sh /harms >/output
show "beside a trace" /output
kill $tracer
wait $tracer
show wide /wide.json
