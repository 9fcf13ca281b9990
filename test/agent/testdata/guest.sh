# Plays /scenes alone, and then under run through each source. The agent's user has no rights.
chmod 1777 /tmp
cd /tmp
setsid dash /scenes >alone 2>&1
show alone alone

for source in probes agent; do
	[ $source = probes ] || as='/usr/bin/setpriv --reuid 65534 --regid 65534 --clear-groups'
	setsid $as gpumemtop run --source $source -o $source.json -- /bin/dash /scenes >output 2>&1
	show "$source output" output
	show "$source report" $source.json
done
