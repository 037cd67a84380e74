if HAVE_CMOCKA
unit_tests =

check_PROGRAMS += $(unit_tests)
TESTS += $(unit_tests)

# These two hold for every program that does not name its own, which are the unit tests.
LDADD = $(cli_archives) $(pmud_LDADD) $(CMOCKA_LIBS)
tests/unit/%.o: AM_CFLAGS = $(TEST_CFLAGS) -g

tests_unit_device_test_ri_control_SOURCES = %D%/device/test-ri-control.c %D%/device/ri-model.c
tests_unit_device_test_ri_process_LDFLAGS = -Wl,--wrap=ptrace
endif
