/* What the loaders of pmud's BPF programs share. */
#pragma once

#include <pmud/error.h>

/* Sends libbpf's messages, with the verifier's, to the log at the level debug. */
void bpf_load_log_messages(void);

/* Says why a program did not load, and what to do about it. Returns the code. */
int bpf_load_explain(int code, struct pmud_error *error);
