/* libpmud: event encoding, register codecs and the client of the pmud daemon. */
#pragma once

#include <pmud/client.h>
#include <pmud/error.h>
#include <pmud/event.h>
#include <pmud/perfevtsel.h>
