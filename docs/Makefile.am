man_sources = \
	%D%/pmuctl-diff.1.scd \
	%D%/pmuctl-export.1.scd \
	%D%/pmuctl-history.1.scd \
	%D%/pmuctl-report.1.scd \
	%D%/pmuctl-serve.1.scd \
	%D%/pmuctl-top.1.scd \
	%D%/pmuctl-topdown.1.scd \
	%D%/pmuctl-why.1.scd \
	%D%/pmuctl.1.scd \
	%D%/pmud.8.scd \
	%D%/pmud.conf.5.scd \
	%D%/pmud.containers.7.scd \
	%D%/pmud.devices.7.scd \
	%D%/pmud.events.7.scd \
	%D%/pmud.metrics.7.scd \
	%D%/pmud.profile.5.scd \
	%D%/pmud.sampling.5.scd

dist_doc_DATA = NEWS README.md examples/read-totals.c \
	%D%/architecture.md \
	%D%/backends.md \
	%D%/cost.md \
	%D%/counting.md \
	%D%/diff.png \
	%D%/history-format.md \
	%D%/history.md \
	%D%/howto-bolt.md \
	%D%/howto-containers.md \
	%D%/howto-false-sharing.md \
	%D%/howto-last-night.md \
	%D%/howto-mispredictions.md \
	%D%/howto-slow.md \
	%D%/planner.md \
	%D%/report.png \
	%D%/reports.md \
	%D%/robustness.md \
	%D%/sampling.md \
	%D%/saved-state.md \
	%D%/security.md \
	%D%/testing.md \
	%D%/unwinding.md \
	%D%/waiting.md \
	%D%/varlink.md

exampleprofiledir = $(docdir)/profiles
dist_exampleprofile_DATA = \
	examples/profiles/database.conf \
	examples/profiles/intel-raw.conf \
	examples/profiles/kubernetes.conf \
	examples/profiles/web.conf

EXTRA_DIST += $(man_sources) .dockerignore deploy/Containerfile deploy/daemonset.yaml deploy/make-root

if HAVE_SCDOC
man_MANS = $(man_sources:.scd=)
CLEANFILES += $(man_MANS)

# The first line tells man that there are tables.
$(man_MANS): docs/%: docs/%.scd
	$(AM_V_GEN)$(MKDIR_P) $(@D) && { printf "'\\\\\" t\\n" && $(SCDOC) <$<; } >$@.tmp && \
	mv $@.tmp $@
endif
