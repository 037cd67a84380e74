# Turns cores.txt and pmus.txt into rows of C. A line is KEY, NAME and the rest.
BEGIN {
	print "#include \"lib/event/cpu-db.h\"\n"
	print "const struct cpu_db_row cpu_db_rows[] = {"
}
NF > 0 && $1 !~ /^#/ {
	gsub(/\?/, "\\?")
	key = $1
	name = $2
	$1 = $2 = ""
	sub(/^ +/, "")
	printf "\t{ \"%s\", \"%s\", \"%s\" },\n", key, name, $0
}
END {
	print "\t{},\n};"
}
