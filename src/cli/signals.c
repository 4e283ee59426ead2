/* The signals that ask for a checkpoint. */
#include "command.h"

volatile sig_atomic_t interrupted;

static void interrupt(int number) {
    (void)number;
    interrupted = 1;
}

static void mask_user_signal(int how) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(how, &signals, NULL);
}

void hold_signals(void) {
    mask_user_signal(SIG_BLOCK);
}

void release_signals(bool for_checkpoint) {
    const struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESTART};
    if (for_checkpoint) sigaction(SIGUSR1, &action, NULL), sigaction(SIGTERM, &action, NULL);
    mask_user_signal(SIG_UNBLOCK);
}
