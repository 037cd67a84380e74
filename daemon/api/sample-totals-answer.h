/* io.pmud.reports.GetTotals. */
#pragma once

#include "daemon/sample/sampling.h"
#include "daemon/varlink/call.h"

int sample_totals_answer(const struct call *call, struct sampling *sampling);
