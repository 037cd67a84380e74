/* The system tests' workload that waits for a known reason. */
#include "../../../programs/waiting.c" /* NOLINT(bugprone-suspicious-include) */
