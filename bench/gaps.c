/* Measures the time that is taken from a running thread, by spinning on the clock and summing the
 * gaps between readings. It sees what a handler's own timing cannot: the timer's expiry, the
 * signal's delivery and the return from it.
 *
 * Usage: gaps [HZ]
 * With HZ, a CPU-time timer like the agent's interrupts the thread, with an empty handler.
 * Prints JSON: the nanoseconds lost and the signals handled, each per second. */
#include "base/clock.h"
#include "base/macros.h"

#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Reading the clock takes well under this, and entering the kernel more. */
#define SHORTEST_GAP_NS 250
/* A whole number of ticks at any tick rate. The median window stands for the run, since one stall
 * of a virtual machine outweighs a hundred samples. */
#define WINDOW_NS (20 * BB_MS)
#define WINDOWS 25

static volatile sig_atomic_t signals;

static void count_signal(int number)
{
    (void)number;
    signals++;
}

static void start_timer(double hz)
{
    struct sigaction action = { .sa_handler = count_signal };
    struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG };
    event._sigev_un._tid = gettid();
    struct timespec period = bb_timespec((int64_t)(BB_SECOND / hz));
    timer_t timer;
    if (sigaction(SIGURG, &action, NULL) != 0 ||
        timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0 ||
        timer_settime(timer, 0, &(struct itimerspec){ period, period }, NULL) != 0)
        err(1, "cannot start the timer");
}

static double lost_share_of_window(void)
{
    int64_t cpu_start = bb_clock_read(CLOCK_THREAD_CPUTIME_ID);
    int64_t start = bb_now();
    int64_t last = start;
    int64_t gaps = 0;
    while (last - start < WINDOW_NS) {
        int64_t now = bb_now();
        if (now - last >= SHORTEST_GAP_NS)
            gaps += now - last;
        last = now;
    }
    int64_t cpu = bb_clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_start;
    int64_t in_other_processes = last - start - cpu;
    return (double)(gaps - in_other_processes) / (double)cpu;
}

static int compare_doubles(const void *a, const void *b)
{
    return BB_COMPARE(*(const double *)a, *(const double *)b);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        start_timer(strtod(argv[1], NULL));
    double shares[WINDOWS];
    for (size_t i = 0; i < WINDOWS; i++)
        shares[i] = lost_share_of_window();
    qsort(shares, WINDOWS, sizeof *shares, compare_doubles);
    double seconds = (double)bb_clock_read(CLOCK_THREAD_CPUTIME_ID) / BB_SECOND;
    printf("{\"lost_ns\": %.0f, \"signals\": %.1f}\n", shares[WINDOWS / 2] * BB_SECOND,
           signals / seconds);
    return 0;
}
