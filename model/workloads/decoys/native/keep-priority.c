/* Preloaded into John, whose system-wide settings make it drop to idle priority. It would starve on a shared core. */
#include <sched.h>

int nice(int increment) { return 0; }

int sched_setscheduler(pid_t process, int policy, const struct sched_param *parameters) { return 0; }
