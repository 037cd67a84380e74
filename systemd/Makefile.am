sysusersdir = $(prefix)/lib/sysusers.d

systemdsystemunit_DATA = %D%/pmud.service %D%/pmud-exporter.service
dist_systemdsystemunit_DATA = %D%/pmud.socket %D%/pmud-exporter.socket \
	%D%/pmud-exporter-netlink.socket
dist_sysusers_DATA = %D%/sysusers.d/pmud.conf
dist_profile_DATA = %D%/profiles.d/default.conf

$(systemdsystemunit_DATA): %: %.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	$(SED) -e 's|@bindir[@]|$(bindir)|' -e 's|@sbindir[@]|$(sbindir)|' $< >$@

EXTRA_DIST += $(systemdsystemunit_DATA:=.in)
CLEANFILES += $(systemdsystemunit_DATA)
