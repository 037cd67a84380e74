/* The methods of io.pmud.history, as a worker answers them. userdata is the history_context. */
#pragma once

#include "daemon/varlink/call.h"

int history_worker_query(const struct call *call, void *userdata);
int history_worker_export(const struct call *call, void *userdata);
