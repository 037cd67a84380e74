/* The part of counting that follows RDMA ports as they come and go. */
#pragma once

#include "daemon/count/counting.h"

/* Returns whether the plan's ports have changed. */
bool ports_plan(struct counting *counting);

/* The same, and then begins and ends their series. */
void ports_follow(struct counting *counting);

/* Reads the ports, if nobody has for a while. */
void ports_poll(struct counting *counting);

/* For struct backend_host. */
void ports_answered(void *userdata);
