/* The interfaces that pmud serves. Every handler's userdata is the struct daemon. */
#pragma once

#include "daemon/varlink/call.h"

extern const struct interface counters_interface;
extern const struct interface events_interface;
extern const struct interface exports_interface;
extern const struct interface hardware_interface;
extern const struct interface profiles_interface;
extern const struct interface reports_interface;
extern const struct interface status_interface;
extern const struct interface systemd_interface;
extern const struct interface varlink_interface;

/* Ends with NULL. */
extern const struct interface *const interfaces[];

/* The .varlink files, embedded at build time. */
extern const char io_pmud_counters_varlink[];
extern const char io_pmud_events_varlink[];
extern const char io_pmud_exports_varlink[];
extern const char io_pmud_hardware_varlink[];
extern const char io_pmud_profiles_varlink[];
extern const char io_pmud_reports_varlink[];
extern const char io_pmud_status_varlink[];
extern const char io_systemd_service_varlink[];
extern const char org_varlink_service_varlink[];
