/* What the Python package cannot do through ctypes: hear of Ctrl-C while a call is under way. One
 * thread at a time may call this. */
#include <anyrank.h>

volatile sig_atomic_t anyrank_python_cancelled;
static struct sigaction pythons_action;

static void cancel(int number) {
    anyrank_python_cancelled = 1;
    pythons_action.sa_handler(number);
}

/* Runs a job whose `cancel` is that flag or, without `report`, plans it after `earlier`. With
 * `interruptible`, SIGINT has Python's own handler, which still hears of the signal. */
anyrank_status anyrank_python_run(anyrank_job *job, anyrank_context *ctx, anyrank_report **report,
                                  anyrank_job *earlier, bool interruptible) {
    if (interruptible) sigaction(SIGINT, NULL, &pythons_action);
    interruptible = interruptible && pythons_action.sa_handler != SIG_DFL &&
                    pythons_action.sa_handler != SIG_IGN && !(pythons_action.sa_flags & SA_SIGINFO);
    if (interruptible)
        sigaction(SIGINT, &(struct sigaction){.sa_handler = cancel, .sa_flags = SA_RESTART}, NULL);
    const anyrank_status status =
        report ? anyrank_job_run(job, ctx, report) : anyrank_job_plan_after(job, ctx, earlier);
    if (interruptible) sigaction(SIGINT, &pythons_action, NULL);
    anyrank_python_cancelled = 0;
    return status;
}
