/* The answer to io.pmud.exports.ListCGroups: the cgroups that are being sampled. */
#pragma once

#include "daemon/sample/sampling.h"
#include "daemon/varlink/call.h"

int sampled_cgroups_reply(const struct call *call, struct sampling *sampling);
