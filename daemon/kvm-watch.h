/*
 * Notices when KVM's module is loaded with another enable_mediated_pmu than pmud has encoded its
 * events for. event/kvm.h says why that matters.
 */
#pragma once

#include "event/encoder.h"
#include "uevents.h"

struct kvm_watch {
	struct uevents uevents;
	struct event *timer;
};

/* check is called whenever the answer may have changed. Without an x86 PMU it never is. */
int kvm_watch_init(struct kvm_watch *watch, struct event_base *base,
                   const struct pmud_encoder *encoder, void (*check)(void *userdata),
                   void *userdata);
void kvm_watch_deinit(struct kvm_watch *watch);
