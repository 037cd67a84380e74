/* Threads for calls that may block, which the daemon's event loop must not make itself. */
#pragma once

#include <pthread.h>
#include <signal.h>

enum {
	THREAD_STACK_SIZE = 256 * 1024
};

/* The thread is detached, and blocks all signals, which the event loop handles. */
static inline int thread_start(void *(*run)(void *userdata), void *userdata)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;
	sigset_t mask;
	int r = pthread_attr_init(&attributes);

	if (r != 0)
		return -r;
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask);
	r = pthread_create(&thread, &attributes, run, userdata);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	pthread_attr_destroy(&attributes);
	return -r;
}
