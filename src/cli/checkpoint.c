/* --checkpoint, and the signals that ask for one. */
#include "job.h"

static volatile sig_atomic_t interrupted;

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

bool use_checkpoint(cli_job *job) {
    const settings *s = &job->settings;
    if (s->checkpoint && !job->host) {
        const struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESTART};
        sigaction(SIGUSR1, &action, NULL);
        sigaction(SIGTERM, &action, NULL);
    }
    if (!job->host) mask_user_signal(SIG_UNBLOCK);
    if (!s->checkpoint)
        return s->checkpoint_seconds < 0 ||
               refuse(job, "--checkpoint-every needs --checkpoint FILE");
    if (s->repeat) return refuse(job, "--repeat times whole solves, so it takes no --checkpoint");

    anyrank_checkpoint_options options = ANYRANK_CHECKPOINT_OPTIONS;

    options.path = s->checkpoint;
    options.interrupt = &interrupted;
    if (s->checkpoint_seconds >= 0) options.seconds = s->checkpoint_seconds;
    return check(job, anyrank_use_checkpoint(job->ctx, &options));
}
