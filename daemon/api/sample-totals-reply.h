/*
 * The answer to io.pmud.reports.GetTotals: the running totals of samples, as JSON.
 */
#pragma once

#include "daemon/sample/sampling.h"
#include "daemon/varlink/call.h"

int sample_totals_reply(const struct call *call, struct sampling *sampling);
